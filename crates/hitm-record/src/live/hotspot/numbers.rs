//! The numbers of one to five bytes in HotSpot's compressed streams.

/// Bytes from this one up are followed by another.
const CONTINUES: u8 = 192;

pub struct Numbers<'a> {
    pub bytes: &'a [u8],
    /// The lowest byte in use. JDK 20 gave up zero.
    lowest: u8,
}

impl<'a> Numbers<'a> {
    pub fn new(bytes: &'a [u8], version: u32) -> Self {
        Self { bytes, lowest: (version >= 20).into() }
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0_u32;
        for position in 0..5 {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.lowest)?) << (6 * position));
            if byte < CONTINUES {
                break;
            }
        }
        Some(sum)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|bits| (bits >> 1) as i32 ^ -((bits & 1) as i32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_has_its_own_bytes_for_a_number() {
        let all = |bytes: &[u8], version| {
            let mut numbers = Numbers::new(bytes, version);
            Vec::from_iter(std::iter::from_fn(|| numbers.unsigned()))
        };
        assert_eq!(all(&[0, 191, 192, 0, 232, 12, 200], 17), [0, 191, 192, 1000]);
        assert_eq!(all(&[1, 191, 192, 1, 233, 13, 0, 1], 21), [0, 190, 191, 1000]);
        assert_eq!(Numbers::new(&[5], 17).signed(), Some(-3));
    }
}
