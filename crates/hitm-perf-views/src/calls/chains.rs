//! The call chains of one row, with a number for each function.

use std::borrow::Cow;
use std::cmp::Ordering;

use hitm_support::sorting::Decoder;
use hitm_support::tables::interner::Interner;

use super::frames::{Frame, FrameNames};

/// The samples of a row that have the same callers.
pub(super) struct Chain<'a> {
    pub frames: &'a [u32],
    pub period: u128,
    pub samples: u64,
}

/// The chains. Frames without a function are numbered after all functions.
pub struct RowChains<'a> {
    names: &'a FrameNames,
    addresses: Interner<u64>,
    /// Chain after chain, innermost first.
    frames: Vec<u32>,
    /// The length, period and samples of each.
    chains: Vec<(usize, u128, u64)>,
}

impl<'a> RowChains<'a> {
    pub fn new(names: &'a FrameNames) -> Self {
        Self { names, addresses: Interner::default(), frames: Vec::new(), chains: Vec::new() }
    }

    /// Adds the frames that come next in a record, and then the period and samples that `sums` gives.
    pub fn add(&mut self, record: &mut Decoder, sums: impl FnOnce(&mut Decoder) -> (u128, u64)) {
        let (start, functions) = (self.frames.len(), self.names.names.len() as u32);
        self.names.read(record, |frame| {
            self.frames.push(match frame {
                Frame::Function(number) => number,
                Frame::Address(address) => functions + self.addresses.number(address),
            })
        });
        let ((period, samples), (earlier, new)) = (sums(record), self.frames.split_at(start));
        match self.chains.last_mut().filter(|last| earlier[start - last.0..] == *new) {
            Some(last) => {
                (last.1, last.2) = (last.1 + period, last.2 + samples);
                self.frames.truncate(start);
            }
            None => self.chains.push((new.len(), period, samples)),
        }
    }

    /// Makes each chain start at its outermost caller.
    pub(super) fn reverse(&mut self) {
        self.frames.reverse();
        self.chains.reverse();
    }

    /// In an order that keeps those together which start alike.
    pub(super) fn sorted(&self) -> Vec<Chain<'_>> {
        let mut rest = &self.frames[..];
        let mut chains = Vec::from_iter(self.chains.iter().map(|&(len, period, samples)| Chain {
            frames: rest.split_off(..len).expect("each chain added its frames"),
            period,
            samples,
        }));
        chains.sort_unstable_by_key(|chain| chain.frames);
        chains
    }

    #[inline]
    pub(super) fn name(&self, frame: u32) -> Cow<'a, str> {
        match frame.checked_sub(self.names.names.len() as u32).map(|it| self.addresses.get(it)) {
            None => self.names.names[frame as usize].as_str().into(),
            Some(0) => "0".into(),
            Some(address) => format!("{address:#x}").into(),
        }
    }

    /// The order of two chains by the names of their frames.
    pub(super) fn order(&self, a: &[u32], b: &[u32]) -> Ordering {
        match a.iter().zip(b).find(|(a, b)| a != b) {
            Some((a, b)) if (*a.max(b) as usize) < self.names.names.len() => a.cmp(b),
            Some((&a, &b)) => self.name(a).cmp(&self.name(b)),
            None => a.len().cmp(&b.len()),
        }
    }
}
