//! Which program or library an address may be a variable of.

use hitm_symbols::module::ModuleAddress;

use super::lookup::Timeline;
use super::mapping::{Mapping, ObjectId};
use super::memory::Space;
use crate::{Nanos, is_kernel};

/// An image has a handful of segments, each of which protection or advice may split.
const MOST_STEPS: usize = 32;

impl Timeline {
    /// The start of the code that was loaded along with some data, and its run-time address.
    ///
    /// An image's data lies above its code, and the end of its `.bss` is anonymous memory that
    /// adjoins the file's last mapping. Whether the address is inside the image, only the file tells.
    pub fn image_start(
        &self,
        space: Space,
        address: u64,
        time: Nanos,
    ) -> Option<(ModuleAddress, u64)> {
        if is_kernel(address) {
            return Some((self.module_address(space, address, time)?, address));
        }
        let (mut at, mut file) = (address, None::<&Mapping>);
        // A recording made without `-d` has only the code's mappings.
        let has_data_mappings = self.mapping(space, address, time).is_some();
        for _ in 0..MOST_STEPS {
            let path = |mapping: &Mapping| self.modules.path(mapping.module);
            match self.mapping(space, at, time) {
                Some(mapping) if mapping.object == ObjectId::ANONYMOUS => {}
                Some(mapping)
                    if mapping.shared
                        || !self.has_code[mapping.module.0 as usize]
                        || file.is_some_and(|file| path(file) != path(mapping)) =>
                {
                    return None;
                }
                Some(mapping) if mapping.executable => {
                    return Some((
                        mapping.module_address(mapping.range.start),
                        mapping.range.start,
                    ));
                }
                Some(mapping) => file = Some(mapping),
                None if has_data_mappings && file.is_none() => return None,
                None => {}
            }
            at = self.bound_below(space, at)?.checked_sub(1)?;
        }
        None
    }

    /// Whether an address is in the memory that `brk` gives.
    ///
    /// The kernel reports that before it moves the break, so its records lack the name `[heap]`.
    /// It is the anonymous memory which lies a random gap above the lowest image, the program's.
    pub fn is_in_heap(&self, space: Space, address: u64, time: Nanos) -> bool {
        /// The greatest gap on x86-64 and AArch64.
        const WIDEST_GAP: u64 = 1 << 30;
        let (mut at, mut has_gap, mut program) = (address, false, None::<&Mapping>);
        for _ in 0..MOST_STEPS {
            let mapping = self.mapping(space, at, time);
            let below = mapping.map(|it| it.range.start).or_else(|| self.bound_below(space, at));
            let Some(below) = below.filter(|&below| below > 0) else { return program.is_some() };
            let path = |mapping: &Mapping| self.modules.path(mapping.module);
            match mapping {
                Some(mapping) if mapping.is_anonymous() && program.is_none() => {}
                Some(mapping) if !has_gap || !self.has_code[mapping.module.0 as usize] => {
                    return false;
                }
                Some(mapping) if path(program.get_or_insert(mapping)) != path(mapping) => {
                    return false;
                }
                Some(_) => {}
                None if program.is_some() => {}
                None if has_gap || at == address || at - below > WIDEST_GAP => return false,
                None => has_gap = true,
            }
            at = below - 1;
        }
        false
    }

    /// The nearest address, up to this one, at which any mapping of a space starts or ends.
    fn bound_below(&self, space: Space, address: u64) -> Option<u64> {
        let own = self.spaces.get(space.0 as usize);
        let family =
            std::iter::successors(own, |maps| Some(&self.spaces[maps.parent?.0.0 as usize]));
        family.filter_map(|maps| maps.mappings.as_ref()?.bound_below(address)).max()
    }
}
