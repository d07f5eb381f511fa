//! A process's memory for one look, in which each page is read once.

use std::collections::HashMap;
use std::rc::Rc;

use hitm_recording::PAGE_SIZE;

use crate::live::Process;

const MOST_PAGES: usize = 1024;

type Page = Option<Rc<[u8; PAGE_SIZE as usize]>>;

pub struct Pages<'a> {
    pub process: &'a Process,
    read: HashMap<u64, Page>,
    last: (u64, Page),
}

impl<'a> Pages<'a> {
    pub fn new(process: &'a Process) -> Self {
        Self { process, read: HashMap::new(), last: (u64::MAX, None) }
    }

    /// The aligned word at an address.
    #[inline]
    pub fn word(&mut self, address: u64) -> Option<u64> {
        let word = *self.rest(address)?.first_chunk()?;
        address.is_multiple_of(8).then_some(u64::from_ne_bytes(word))
    }

    /// The bytes from an address to the end of its page.
    #[inline]
    pub fn rest(&mut self, address: u64) -> Option<&[u8]> {
        if self.last.0 != address / PAGE_SIZE {
            self.turn_to(address / PAGE_SIZE);
        }
        Some(&self.last.1.as_ref()?[(address % PAGE_SIZE) as usize..])
    }

    /// Two words in a row.
    #[inline]
    pub fn pair(&mut self, address: u64) -> Option<[u64; 2]> {
        Some([self.word(address)?, self.word(address.checked_add(8)?)?])
    }

    fn turn_to(&mut self, number: u64) {
        if self.read.len() >= MOST_PAGES {
            self.read.clear();
        }
        let page = self.read.entry(number).or_insert_with(|| {
            let mut bytes = [0; _];
            self.process.read(number * PAGE_SIZE, &mut bytes).map(|()| Rc::new(bytes))
        });
        self.last = (number, page.clone());
    }
}
