//! Values in a process: as they were first read in one look, or as they are now.

use std::cell::RefCell;

use hitm_recording::container::until_nul;
use zerocopy::{FromBytes, IntoBytes};

use crate::live::Process;
use crate::live::heap::Pages;

/// No table of a class or a method is larger, unless it is damaged.
const MOST_BYTES: usize = 4 << 20;
const LONGEST_C_STRING: usize = 256;

/// It remembers what it has read, so it must not outlive one look at the process.
pub struct Memory<'a> {
    pub process: &'a Process,
    pages: RefCell<Pages<'a>>,
}

impl<'a> Memory<'a> {
    pub fn new(process: &'a Process) -> Self {
        Self { process, pages: Pages::new(process).into() }
    }

    pub fn at<T: FromBytes + IntoBytes>(&self, address: u64) -> Option<T> {
        let known = T::read_from_prefix(self.pages.borrow_mut().rest(address)?).ok().map(|it| it.0);
        known.or_else(|| self.fresh(address))
    }

    /// What is there at this moment.
    pub fn fresh<T: FromBytes + IntoBytes>(&self, address: u64) -> Option<T> {
        let mut value = T::new_zeroed();
        self.process.read(address, value.as_mut_bytes()).map(|()| value)
    }

    /// So many values, as they are at this moment.
    pub fn array<T: FromBytes + IntoBytes + Clone>(
        &self,
        address: u64,
        count: u64,
    ) -> Option<Vec<T>> {
        let count = usize::try_from(count).ok().filter(|&it| it <= MOST_BYTES / size_of::<T>())?;
        let mut values = vec![T::new_zeroed(); count];
        self.process.read(address, values.as_mut_bytes()).map(|()| values)
    }

    pub fn c_string(&self, address: u64) -> Option<String> {
        let mut text = Vec::new();
        while !text.contains(&0) && text.len() < LONGEST_C_STRING {
            text.extend_from_slice(&self.at::<[u8; 32]>(address.checked_add(text.len() as u64)?)?);
        }
        Some(str::from_utf8(until_nul(&text)).ok()?.into())
    }
}
