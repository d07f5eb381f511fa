//! Which of a process's addresses are worth a look.

use std::cmp::Reverse;
use std::collections::HashMap;

use hitm_recording::{PAGE_SIZE, Tid};

/// A page that only one thread was seen on needs this many samples. Its rival may be a rare one.
const LEAST_PRIVATE_SAMPLES: u32 = 8;
/// The counts start again once they are of this many words.
const MOST_WORDS: usize = 1 << 14;
const MOST_LISTED: usize = 256;

struct Page {
    /// `None` once a second thread has used it.
    only_user: Option<Tid>,
    samples: u32,
}

#[derive(Default)]
pub struct Heat {
    pages: HashMap<u64, Page>,
    words: HashMap<u64, u32>,
    /// The words that were sampled since the last list.
    recent: Vec<u64>,
}

impl Heat {
    pub fn add(&mut self, tid: Tid, address: u64) {
        let new_page = Page { only_user: Some(tid), samples: 0 };
        let page = self.pages.entry(address / PAGE_SIZE).or_insert(new_page);
        page.only_user.take_if(|user| *user != tid);
        page.samples = page.samples.saturating_add(1);
        let samples = self.words.entry(address & !7).or_default();
        *samples = samples.saturating_add(1);
        self.recent.push(address & !7);
    }

    /// The hot words among those since the last call: first those on pages that threads share.
    pub fn take_hot(&mut self) -> Vec<u64> {
        let mut hot = std::mem::take(&mut self.recent);
        hot.sort_unstable();
        hot.dedup();
        let page = |word: &u64| &self.pages[&(word / PAGE_SIZE)];
        hot.retain(|it| page(it).only_user.is_none() || page(it).samples >= LEAST_PRIVATE_SAMPLES);
        hot.sort_by_cached_key(|it| (page(it).only_user.is_some(), Reverse(self.words[it])));
        hot.truncate(MOST_LISTED);
        if self.words.len() > MOST_WORDS {
            *self = Self::default();
        }
        hot
    }
}
