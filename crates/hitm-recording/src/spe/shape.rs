//! Recognises a record by its header bytes alone.
//!
//! A core emits few arrangements of packets. Once the packet decoder has met one, a few word
//! compares find it again, and its fields are at known places.

use std::cell::Cell;
use std::cmp::Reverse;

use wide::u8x16;

use super::record::{Field, Layout, Window};

/// Longer records are always decoded packet by packet.
pub(super) const LONGEST: usize = 128;
/// Most records are no longer than this, and need only this much compared.
const USUAL: usize = 64;
pub(super) const MOST_SHAPES: usize = 32;
const MOST_REFUSALS: u32 = 1024;

/// Its size is a power of two, so that a number finds it with a shift.
#[repr(align(512))]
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

    fn unmatched() -> Self {
        Self { value: [u8x16::splat(1); _], ..Self::new(&[], 0, 0, Layout::default()) }
    }

    /// The byte that every record of this shape has at an offset, if there is one.
    fn header_at(&self, at: usize) -> Option<u8> {
        (self.mask[at / 16].to_array()[at % 16] != 0)
            .then(|| self.value[at / 16].to_array()[at % 16])
    }

    #[inline]
    fn matches(&self, window: &Window, len: usize) -> bool {
        self.matches_from(0, window) && (len <= USUAL || self.matches_from(USUAL, window))
    }

    #[inline]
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
    /// Those from `count` on match nothing.
    list: Box<[Shape; MOST_SHAPES]>,
    count: usize,
    most: usize,
    refusals: u32,
    /// The offset at which the shapes differ most.
    probe: u8,
    /// By the byte there: the shape that last had it, and its length, on which the next record waits.
    guesses: [(Cell<u8>, Cell<u8>); 256],
}

impl Shapes {
    pub fn new(most: usize) -> Self {
        Self {
            list: Box::new(std::array::from_fn(|_| Shape::unmatched())),
            count: 0,
            most,
            refusals: 0,
            probe: 0,
            guesses: std::array::from_fn(|_| Default::default()),
        }
    }

    #[inline]
    pub fn get(&self, number: u8) -> &Shape {
        &self.list[usize::from(number) % MOST_SHAPES]
    }

    /// The number of the shape that a window starts with, its length and the shape.
    #[inline]
    pub fn find(&self, window: &Window) -> Option<(u8, usize, &Shape)> {
        let (number, len) = &self.guesses[usize::from(window[usize::from(self.probe)])];
        let (guess, guessed_len) = (number.get(), usize::from(len.get()));
        if self.get(guess).matches(window, guessed_len) {
            return Some((guess, guessed_len, self.get(guess)));
        }
        let (found, shape) = self.search(window)?;
        number.set(found);
        len.set(shape.len as u8);
        Some((found, shape.len, shape))
    }

    #[cold]
    fn search(&self, window: &Window) -> Option<(u8, &Shape)> {
        (0..).zip(&self.list[..self.count]).find(|(_, shape)| shape.matches(window, shape.len))
    }

    /// Whether a record's shape can be added: either all have a context packet, or none has.
    ///
    /// After many of the other kind, it starts afresh with that.
    pub fn admits(&mut self, layout: &Layout) -> bool {
        let has_context = |layout: &Layout| layout.has(Field::Context);
        if self.count > 0 && has_context(&self.list[0].layout) != has_context(layout) {
            self.refusals += 1;
            if self.refusals < MOST_REFUSALS {
                return false;
            }
            *self = Self::new(self.most);
        }
        self.most > 0
    }

    pub fn add(&mut self, shape: Shape) {
        // The first shapes to appear are likely the commonest, so the last gives way.
        let is_full = self.count == self.most;
        self.count += usize::from(!is_full);
        self.list[self.count - 1] = shape;
        self.guesses.fill((Cell::new(0), Cell::new(self.list[0].len as u8)));
        if !is_full {
            let best = (0..LONGEST).max_by_key(|&at| (self.pairs_told_apart(at), Reverse(at)));
            self.probe = best.unwrap_or(0) as u8;
        }
    }

    fn pairs_told_apart(&self, at: usize) -> usize {
        let headers = || self.list[..self.count].iter().filter_map(|shape| shape.header_at(at));
        headers().map(|a| headers().filter(|&b| a != b).count()).sum()
    }
}
