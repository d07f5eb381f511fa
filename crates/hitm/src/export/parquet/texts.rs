//! The dictionary of a column of texts.

use std::borrow::Cow;

use hitm_support::tables::digest::Digest;
use hitm_support::tables::interner::Interner;
use hitm_support::tables::numbering::Numbering;

use super::encodings::is_run;

/// A name that is compared by its address, which spares reading it.
#[derive(Clone, Copy, Default, Eq)]
pub struct Place<'a>(pub &'a str);

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Digest for Place<'_> {
    fn digest(self) -> u64 {
        self.0.as_ptr().addr() as u64
    }
}

#[derive(Default)]
pub struct Texts<'a> {
    distinct: Interner<Cow<'a, str>>,
    /// The names that were seen, and the number of each in `distinct`.
    places: Numbering<Place<'a>>,
    by_place: Vec<u32>,
    /// The names to number next.
    pub adding: Vec<Place<'a>>,
}

impl<'a> Texts<'a> {
    pub fn len(&self) -> usize {
        self.distinct.len()
    }

    /// The number of a text that may not last.
    pub fn copy(&mut self, text: &str) -> u64 {
        self.distinct.number(Cow::Owned(text.into())).into()
    }

    /// Replaces `numbers` with those of [`Self::adding`].
    pub fn number_names(&mut self, numbers: &mut Vec<u64>) {
        let names = if is_run(&self.adding) { self.adding.get(..1) } else { None };
        let names = names.unwrap_or(&self.adding);
        self.places.prepare(names);
        numbers.clear();
        numbers.extend(names.iter().map(|&name| self.places.number(name) as u64));
        let new = &self.places.keys()[self.by_place.len()..];
        self.by_place.extend(new.iter().map(|name| self.distinct.number(name.0.into())));
        numbers.iter_mut().for_each(|number| *number = self.by_place[*number as usize].into());
        numbers.resize(self.adding.len(), numbers.first().copied().unwrap_or(0));
    }

    /// Takes out the texts in the order of their numbers.
    pub fn drain(&mut self) -> impl Iterator<Item = Cow<'a, str>> {
        self.places.clear();
        self.by_place.clear();
        self.distinct.drain()
    }
}
