//! The code around a process's samples, from its memory, which also holds what a JIT has made.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use hitm_recording::PAGE_SIZE;
use hitm_recording::timer::{CodeBytes, LiveSample, LiveWalker};

use super::{Process, Region};

/// All is forgotten beyond this many pages, and after this many nanoseconds, since code changes.
const MOST_PAGES: usize = 256;
const LIFETIME: u64 = 2_000_000_000;

/// By sampled page: the first address and the bytes of it and of its two neighbours.
#[derive(Default)]
struct Windows(HashMap<u64, (u64, Vec<u8>)>);

impl CodeBytes for Windows {
    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let page = address / PAGE_SIZE;
        [page, page + 1, page.wrapping_sub(1)].iter().find_map(|page| {
            let (start, bytes) = self.0.get(page)?;
            bytes.get(address.checked_sub(*start)? as usize..).filter(|rest| !rest.is_empty())
        })
    }
}

#[derive(Default)]
pub struct Code {
    windows: Windows,
    walker: LiveWalker,
    since: u64,
    /// The sampled instructions that the windows are known to have.
    compared: HashSet<u64>,
}

impl Code {
    /// The data's addresses that a sample shows.
    pub fn addresses(&mut self, process: &Process, sample: &LiveSample) -> Vec<u64> {
        let is_old = sample.time.0.abs_diff(self.since) > LIFETIME;
        if self.windows.0.len() > MOST_PAGES || is_old || self.is_outdated(process, sample.ip) {
            *self = Self { since: sample.time.0, ..Self::default() };
        }
        let page = sample.ip / PAGE_SIZE;
        if let Entry::Vacant(entry) = self.windows.0.entry(page) {
            let Some(window) = window(process, page * PAGE_SIZE) else { return Vec::new() };
            entry.insert(window);
        }
        self.walker.addresses(sample, &self.windows)
    }

    /// A JIT goes on adding functions to a page that has been read.
    fn is_outdated(&mut self, process: &Process, ip: u64) -> bool {
        let mut now = [0; 16];
        process.region(ip).is_some_and(Region::is_generated_code)
            && self.compared.insert(ip)
            && self.windows.bytes_at(ip).is_some_and(|then| {
                process.read(ip, &mut now).is_some() && then.iter().zip(now).any(|(a, b)| *a != b)
            })
    }
}

fn window(process: &Process, page: u64) -> Option<(u64, Vec<u8>)> {
    let region = &process.region(page).filter(|region| region.is_code())?.range;
    let start = region.start.max(page.saturating_sub(PAGE_SIZE));
    let mut bytes = vec![0; (region.end.min(page + 2 * PAGE_SIZE) - start) as usize];
    process.read(start, &mut bytes).map(|()| (start, bytes))
}
