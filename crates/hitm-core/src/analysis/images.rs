//! Which loaded program or library some data may be a global of.

use hashbrown::HashMap;

use super::touch::Spot;
use crate::Timeline;
use crate::machine::is_kernel;
use crate::naming::Image;
use crate::timeline::{MappingCursor, Region, Space};

const MOST_REMEMBERED: usize = 1 << 14;

pub(super) struct Images<'a> {
    timeline: &'a Timeline,
    cursor: MappingCursor<'a>,
    known: HashMap<(Space, Region), Option<Image>>,
}

impl<'a> Images<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        Self { timeline, cursor: MappingCursor::new(timeline), known: HashMap::new() }
    }

    pub fn at(&mut self, Spot { space, address, time }: Spot) -> Option<Image> {
        let find = || {
            self.timeline
                .image_start(space, address, time)
                .map(|(at, runtime)| Image { at, runtime })
        };
        if self.known.len() > MOST_REMEMBERED {
            self.known.clear();
        }
        match self.cursor.mapping(space, address, time) {
            Some(mapping) if !is_kernel(address) => {
                *self.known.entry((space, mapping.region)).or_insert_with(find)
            }
            _ => find(),
        }
    }
}
