use crate::Nanos;

/// Converts the system counter in SPE timestamps to perf's clock, as a TIME_CONV record says to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    shift: u32,
    mult: u64,
    zero: u64,
    /// A counter of fewer than 64 bits is extended from this value, with `mask`.
    cycles: u64,
    mask: u64,
}

impl Clock {
    pub fn read(words: &[u64]) -> Option<Self> {
        let (&[shift, mult, zero], rest) = words.split_first_chunk()?;
        let (cycles, mask) = match *rest {
            [cycles, mask, flags, ..] if flags >> 8 & 0xff != 0 => (cycles, mask),
            _ => (0, u64::MAX),
        };
        (shift < 64 && mult != 0).then_some(Self { shift: shift as u32, mult, zero, cycles, mask })
    }

    #[inline]
    pub fn to_nanos(self, ticks: u64) -> Nanos {
        let ticks = self.cycles.wrapping_add(ticks.wrapping_sub(self.cycles) & self.mask);
        let nanos = ((u128::from(ticks) * u128::from(self.mult)) >> (self.shift % 64)) as u64;
        Nanos(self.zero.wrapping_add(nanos))
    }
}
