//! Shrinks a block of values by leaving out what they all have in common.
//!
//! The high halves of addresses and times mostly are, and a general compressor takes longer than
//! writing them would. A packed block is a flag for each pair of bytes in a value, the first value,
//! and then each flagged pair of every value.

use super::Plain;

type Pair = [u8; 2];

fn pairs<T: Plain>(value: &T) -> &[Pair] {
    const { assert!(size_of::<T>().is_multiple_of(2)) };
    value.as_bytes().as_chunks().0
}

/// No block of `count` values grows beyond this.
pub(super) fn most_bytes<T>(count: usize) -> usize {
    size_of::<T>() / 2 + (count + 1) * size_of::<T>()
}

/// Appends a block, which must not be empty.
pub(super) fn pack<T: Plain>(values: &[T], out: &mut Vec<u8>) {
    let (first, mut differences) = (&values[0], T::new_zeroed());
    for value in values {
        let bytes = value.as_bytes().iter().zip(first.as_bytes());
        differences.as_mut_bytes().iter_mut().zip(bytes).for_each(|(bits, (a, b))| *bits |= a ^ b);
    }
    let flags = || pairs(&differences).iter().map(|bits| *bits != [0; 2]);
    out.extend(flags().map(u8::from));
    out.extend_from_slice(first.as_bytes());
    for (position, _) in flags().enumerate().filter(|(_, varies)| *varies) {
        let start = out.len();
        out.resize(start + 2 * values.len(), 0);
        let column = out[start..].as_chunks_mut().0.iter_mut();
        column.zip(values).for_each(|(pair, value)| *pair = pairs(value)[position]);
    }
}

/// Replaces `values` with the `count` of a packed block.
pub(super) fn unpack<T: Plain>(bytes: &[u8], count: usize, values: &mut Vec<T>) {
    let (flags, rest) = bytes.split_at(size_of::<T>() / 2);
    let (first, columns) = T::read_from_prefix(rest).expect("a block has a value");
    values.clear();
    values.resize(count, first);
    let positions = (0..size_of::<T>() / 2).filter(|&position| flags[position] != 0);
    for (position, column) in positions.zip(columns.chunks_exact(2 * count)) {
        for (value, pair) in values.iter_mut().zip(column.as_chunks::<2>().0) {
            value.as_mut_bytes().as_chunks_mut().0[position] = *pair;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::scramble;

    #[test]
    fn blocks_come_back_whole_and_take_room_only_for_what_varies() {
        for (mask, varying) in [(0, 0), (0xff00_0000_0001, 2), (u64::MAX, 4)] {
            let values = Vec::from_iter((0..100).map(|n| [7, scramble(n) & mask | !mask]));
            let (mut bytes, mut back) = (Vec::new(), vec![[1u64; 2]; 3]);
            pack(&values, &mut bytes);
            assert_eq!(bytes.len(), 8 + 16 + 200 * varying);
            unpack(&bytes, values.len(), &mut back);
            assert_eq!(back, values);
        }
    }
}
