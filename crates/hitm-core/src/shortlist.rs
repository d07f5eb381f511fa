/// Picks the few items of a batch that need more work, in three short loops.
///
/// Which items do is as good as random, and a mispredicted branch or a cache miss costs more than
/// decoding a whole record. So the first loop only notes a key for each item. The second tests the
/// keys without a branch, and is short enough for its cache misses to overlap. The third is the
/// caller's, over what is left.
pub(crate) struct Shortlist<T> {
    items: [T; BATCH],
    keys: [u64; BATCH],
    len: usize,
}

const BATCH: usize = 256;

impl<T: Copy + Default> Shortlist<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { items: [T::default(); _], keys: [0; _], len: 0 }
    }

    /// Starts a batch, of items and their keys, until it is full or `next` has no more.
    #[inline(always)]
    pub fn fill(&mut self, mut next: impl FnMut() -> Option<(T, u64)>) -> &mut Self {
        let mut len = 0;
        while len < BATCH {
            let Some(next) = next() else { break };
            (self.items[len], self.keys[len]) = next;
            len += 1;
        }
        self.len = len;
        self
    }

    /// The items whose keys are wanted.
    #[inline(always)]
    pub fn select(&mut self, is_wanted: impl Fn(u64) -> bool) -> &[T] {
        let mut wanted = [false; BATCH];
        wanted
            .iter_mut()
            .zip(&self.keys[..self.len])
            .for_each(|(wanted, &key)| *wanted = is_wanted(key));
        let mut kept = 0;
        for (position, &wanted) in wanted[..self.len].iter().enumerate() {
            self.items[kept % BATCH] = self.items[position];
            kept += usize::from(wanted);
        }
        &self.items[..kept]
    }
}
