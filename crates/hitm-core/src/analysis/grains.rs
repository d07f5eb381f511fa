/// A set of a line's grains, which are runs of bytes that every instruction treats alike.
#[derive(Clone, Copy, Default)]
pub(super) struct Grains([u64; 4]);

impl Grains {
    #[inline]
    pub fn insert(&mut self, grain: usize) {
        self.0[grain / 64 % 4] |= 1 << (grain % 64);
    }

    #[inline]
    pub fn contains(&self, grain: usize) -> bool {
        self.0[grain / 64 % 4] >> (grain % 64) & 1 != 0
    }

    #[inline]
    pub fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |any, (word, other)| any | word & other) != 0
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for (position, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                visit(position * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}
