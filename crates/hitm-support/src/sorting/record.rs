//! Values as bytes that compare as the values do, and that say where they end.

use serde::{Deserialize, Serialize};

/// A number below this is one byte. A first byte from here up says how many more follow.
const LONG: u8 = 248;

/// Appends to a record.
pub trait Encode {
    /// A number that puts the least first.
    fn number(&mut self, value: u64) -> &mut Self;

    /// A number that puts the greatest first.
    fn descending(&mut self, value: u64) -> &mut Self;

    /// Text that is safe to print, and so has no NUL.
    fn text(&mut self, text: &str) -> &mut Self;

    /// Any value, in no useful order.
    fn value(&mut self, value: &impl Serialize) -> &mut Self;
}

impl Encode for Vec<u8> {
    #[inline]
    fn number(&mut self, value: u64) -> &mut Self {
        add_number(self, value, 0)
    }

    #[inline]
    fn descending(&mut self, value: u64) -> &mut Self {
        add_number(self, value, u64::MAX)
    }

    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.extend_from_slice(text.as_bytes());
        self.push(0);
        self
    }

    fn value(&mut self, value: &impl Serialize) -> &mut Self {
        *self = postcard::to_extend(value, std::mem::take(self)).expect("it is plain data");
        self
    }
}

fn add_number(record: &mut Vec<u8>, value: u64, flip: u64) -> &mut Vec<u8> {
    if value < LONG.into() {
        record.push((value ^ flip) as u8);
    } else {
        let spare = value.leading_zeros() / 8;
        record.push((u8::MAX - spare as u8) ^ flip as u8);
        record.extend_from_slice(&((value ^ flip) << (8 * spare)).to_be_bytes());
        record.truncate(record.len() - spare as usize);
    }
    record
}

/// What is left of a record, to be read as it was written.
#[derive(Clone, Copy)]
pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    /// No number takes more bytes.
    pub(super) const LONGEST_NUMBER: usize = 9;

    /// What [`Encode::number`] wrote.
    #[inline]
    pub fn number(&mut self) -> u64 {
        self.flipped_number(0)
    }

    /// What [`Encode::descending`] wrote.
    #[inline]
    pub fn descending(&mut self) -> u64 {
        self.flipped_number(u8::MAX)
    }

    fn flipped_number(&mut self, flip: u8) -> u64 {
        let first = self.bytes(1)[0] ^ flip;
        let Some(more) = first.checked_sub(LONG) else { return first.into() };
        let bytes = self.bytes(usize::from(more) + 1).iter();
        bytes.fold(0, |value, byte| value << 8 | u64::from(byte ^ flip))
    }

    /// What [`Encode::text`] wrote.
    #[inline]
    pub fn text(&mut self) -> &'a str {
        let len = memchr::memchr(0, self.0).expect("text was given an end");
        str::from_utf8(&self.bytes(len + 1)[..len]).expect("it was text")
    }

    /// What [`Encode::value`] wrote.
    pub fn value<T: Deserialize<'a>>(&mut self) -> T {
        let (value, rest) = postcard::take_from_bytes(self.0).expect("it was written");
        self.0 = rest;
        value
    }

    /// So many bytes as they are.
    #[inline]
    pub fn bytes(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).expect("they were written")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_compare_as_their_values_do_and_give_them_back() {
        let edges = (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits]);
        let numbers = Vec::from_iter(edges.chain([247, 248, u64::MAX]));
        let mut all = Vec::new();
        for text in ["", "a", "a b", "größe"] {
            for (&up, &down) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
                let mut record = Vec::new();
                record.text(text).number(up).descending(down);
                let mut rest = Decoder(&record);
                assert_eq!((rest.text(), rest.number(), rest.descending()), (text, up, down));
                all.push((record, (text, up, !down)));
            }
        }
        all.sort();
        assert!(all.is_sorted_by_key(|(_, values)| values));
    }
}
