//! Recognises a record by its header bytes alone.
//!
//! A core emits few arrangements of packets. Once the packet decoder has met one, a few word
//! compares find it again, and its fields are at known places.

use std::cmp::Reverse;

use wide::u8x16;

use super::record::{Layout, Window};

/// Longer records are always decoded packet by packet.
pub(super) const LONGEST: usize = 128;
/// Most records are no longer than this, and need only this much compared.
const USUAL: usize = 64;

#[derive(Clone)]
pub(super) struct Shape {
    /// Set for header and padding bytes.
    mask: [u8x16; LONGEST / 16],
    value: [u8x16; LONGEST / 16],
    pub layout: Layout,
    /// Where its last packet ends.
    pub end: usize,
    /// The same, with any padding after that.
    len: usize,
}

impl Shape {
    /// The shape of `record`, given where its payloads are.
    pub fn new(record: &[u8], end: usize, is_payload: u128, layout: Layout) -> Self {
        let (mut mask, mut value) = ([0; LONGEST], [0; LONGEST]);
        for (at, &byte) in record.iter().enumerate().filter(|(at, _)| is_payload >> at & 1 == 0) {
            (mask[at], value[at]) = (0xff, byte);
        }
        let vectors = |bytes: [u8; LONGEST]| {
            std::array::from_fn(|at| u8x16::from_array(bytes.as_chunks().0[at]))
        };
        Self { mask: vectors(mask), value: vectors(value), layout, end, len: record.len() }
    }

    /// The byte that every record of this shape has at an offset, if there is one.
    fn header_at(&self, at: usize) -> Option<u8> {
        (self.mask[at / 16].to_array()[at % 16] != 0)
            .then(|| self.value[at / 16].to_array()[at % 16])
    }

    #[inline(always)]
    fn matches(&self, window: &Window) -> bool {
        self.matches_from(0, window) && (self.len <= USUAL || self.matches_from(USUAL, window))
    }

    #[inline(always)]
    fn matches_from(&self, start: usize, window: &Window) -> bool {
        let equal = |at: usize| {
            (u8x16::from_array(window.as_chunks().0[at]) & self.mask[at]).simd_eq(self.value[at])
        };
        let first = start / 16;
        (equal(first) & equal(first + 1) & equal(first + 2) & equal(first + 3)).all()
    }
}

/// The shapes that one stream has had.
///
/// Loads and stores differ in shape and come in no order, so trying each in turn would mispredict.
/// Instead one byte of the record picks the shape to try first.
pub(super) struct Shapes {
    list: Vec<Shape>,
    most: u8,
    /// The offset at which the shapes differ most.
    probe: u8,
    /// By the byte there: the shape that last had it, and its length, on which the next record waits.
    guesses: [(u8, u8); 256],
}

impl Shapes {
    pub fn new(most: u8) -> Self {
        Self { list: Vec::new(), most, probe: 0, guesses: [(u8::MAX, 0); _] }
    }

    #[inline(always)]
    pub fn get(&self, number: u8) -> &Shape {
        &self.list[usize::from(number)]
    }

    /// The number of the shape that a window starts with, its length and the shape.
    #[inline(always)]
    pub fn find(&mut self, window: &Window) -> Option<(u8, usize, &Shape)> {
        let guess = &mut self.guesses[usize::from(window[usize::from(self.probe)])];
        if let Some(shape) =
            self.list.get(usize::from(guess.0)).filter(|shape| shape.matches(window))
        {
            return Some((guess.0, guess.1.into(), shape));
        }
        let (number, shape) = search(&self.list, window)?;
        *guess = (number, shape.len as u8);
        Some((number, shape.len, shape))
    }

    pub fn add(&mut self, shape: Shape) {
        self.guesses.fill((u8::MAX, 0));
        // The first shapes to appear are likely the commonest, so the last gives way.
        if self.list.len() == self.most.into() {
            self.list.last_mut().into_iter().for_each(|last| last.clone_from(&shape));
            return;
        }
        self.list.push(shape);
        let pairs_told_apart = |at: usize| {
            let headers = Vec::from_iter(self.list.iter().filter_map(|shape| shape.header_at(at)));
            let differing = headers.iter().map(|a| headers.iter().filter(|b| a != *b).count());
            (differing.sum::<usize>(), Reverse(at))
        };
        self.probe = (0..LONGEST).max_by_key(|&at| pairs_told_apart(at)).unwrap_or(0) as u8;
    }
}

#[cold]
fn search<'a>(shapes: &'a [Shape], window: &Window) -> Option<(u8, &'a Shape)> {
    (0..).zip(shapes).find(|(_, shape)| shape.matches(window))
}
