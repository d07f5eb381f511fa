//! Which loaded program or library some data may be a global of.

use hashbrown::HashMap;

use super::touch::Spot;
use crate::Timeline;
use crate::machine::is_kernel;
use crate::naming::Image;
use crate::timeline::{MappingCursor, Space};

const MOST_REMEMBERED: usize = 1 << 14;

pub(super) struct Images<'a> {
    timeline: &'a Timeline,
    cursor: MappingCursor<'a>,
    /// By space and the identity of a mapping.
    known: HashMap<(Space, usize), Option<Image>>,
}

impl<'a> Images<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        Self { timeline, cursor: MappingCursor::new(timeline), known: HashMap::new() }
    }

    pub fn at(&mut self, Spot { space, address, time }: Spot) -> Option<Image> {
        let find = |address, time| {
            self.timeline
                .image_start(space, address, time)
                .map(|(at, runtime)| Image { at, runtime })
        };
        let Some(mapping) =
            self.cursor.mapping(space, address, time).filter(|_| !is_kernel(address))
        else {
            return find(address, time);
        };
        if self.known.len() > MOST_REMEMBERED {
            self.known.clear();
        }
        // The answer must not depend on which of the mapping's addresses is asked about first.
        let known = self.known.entry((space, std::ptr::from_ref(mapping).addr()));
        *known.or_insert_with(|| find(mapping.range.start, mapping.since))
    }
}
