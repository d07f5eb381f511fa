use std::ops::Range;

use hitm_symbols::module::ModuleAddress;

use super::lookup::Timeline;
use super::mapping::Mapping;
use super::memory::Space;
use crate::{Nanos, is_kernel};

/// Looks up mappings as [`Timeline::mapping`] does, and quickly if the answer is the last one.
pub struct MappingCursor<'a> {
    timeline: &'a Timeline,
    /// The last answer, and the space, addresses and start of the time that it holds for.
    last: Option<(&'a Mapping, Space, Range<u64>, Nanos)>,
}

impl<'a> MappingCursor<'a> {
    /// A cursor with no answer yet.
    pub fn new(timeline: &'a Timeline) -> Self {
        Self { timeline, last: None }
    }

    /// As [`Timeline::mapping`].
    #[inline]
    pub fn mapping(&mut self, space: Space, address: u64, time: Nanos) -> Option<&'a Mapping> {
        match &self.last {
            Some((mapping, own, range, since))
                if *own == space && range.contains(&address) && *since <= time =>
            {
                Some(mapping)
            }
            _ => self.seek(space, address, time),
        }
    }

    /// As [`Timeline::module_address`].
    #[inline]
    pub fn module_address(
        &mut self,
        space: Space,
        address: u64,
        time: Nanos,
    ) -> Option<ModuleAddress> {
        self.timeline.copies.at(space, address, time).or_else(|| {
            let mapping = self.mapping(space, address, time);
            self.timeline.module_address_in(mapping, address)
        })
    }

    #[inline(never)]
    fn seek(&mut self, space: Space, address: u64, time: Nanos) -> Option<&'a Mapping> {
        let maps = self.timeline.spaces.get(space.0 as usize).filter(|_| !is_kernel(address));
        match maps.and_then(|maps| maps.mappings.as_ref()?.latest(address)) {
            Some((range, since, position)) if since <= time => {
                let mapping = &self.timeline.mappings[position as usize];
                self.last = Some((mapping, space, range, since));
                Some(mapping)
            }
            _ => self.timeline.mapping(space, address, time),
        }
    }
}
