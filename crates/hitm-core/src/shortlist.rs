/// The few items of a batch that need more work.
///
/// Which ones do is as good as random, and a mispredicted branch costs more than decoding a whole
/// record. So every item is written, and only the length depends on whether it is wanted.
pub(crate) struct Shortlist<T> {
    items: [T; Shortlist::<()>::CAPACITY],
    len: usize,
}

impl<T: Copy + Default> Shortlist<T> {
    /// How many items can be offered to one list.
    pub const CAPACITY: usize = 256;

    #[inline(always)]
    pub fn new() -> Self {
        Self { items: [T::default(); _], len: 0 }
    }

    #[inline(always)]
    pub fn offer(&mut self, item: T, is_wanted: bool) {
        self.items[self.len % Self::CAPACITY] = item;
        self.len += usize::from(is_wanted);
    }

    /// The wanted items. The list is then empty.
    #[inline(always)]
    pub fn take(&mut self) -> &[T] {
        &self.items[..std::mem::take(&mut self.len)]
    }
}
