//! From a record's data source and event bits to where it was served.

use crate::spe::event::*;
use crate::spe::{Field, Record, SourceTable};
use crate::{Place, Source};

/// One for each value that a table may have, one for all larger values, and one for none.
pub(crate) const ROWS: usize = 32;
/// The event bits that bear on the source.
const EVENT_BITS: u32 = 10;

/// Marks a data-source value that the table does not have.
const UNLISTED: u8 = Source::COUNT as u8;

/// One core's answer for every combination, so that the hot loop needs no branch.
pub struct SourceMap {
    /// A source's index, with [`UNLISTED`].
    entries: Box<[u8; ROWS << EVENT_BITS]>,
}

impl SourceMap {
    pub fn new(table: Option<&SourceTable>) -> Self {
        let by_events = Vec::from_iter(
            (0..1 << EVENT_BITS).map(|packed| from_events(unpack(packed)).index() as u8),
        );
        let mut entries =
            Vec::from_iter(by_events.iter().map(|entry| entry | UNLISTED)).repeat(ROWS);
        entries[row(None) << EVENT_BITS..].copy_from_slice(&by_events);
        for &(value, source) in table.map_or(&[][..], |table| table.rows) {
            for packed in 0..1 << EVENT_BITS {
                entries[usize::from(value) << EVENT_BITS | packed] =
                    refine(source, unpack(packed)).index() as u8;
            }
        }
        Self { entries: entries.try_into().expect("it has every row") }
    }

    /// A record's source, and whether it has a data-source value that the table does not.
    #[inline]
    pub fn of(&self, record: Record) -> (Source, bool) {
        self.look_up(record.get(Field::DataSource), record.get_or_zero(Field::Events))
    }

    /// An absent data source is not source 0: only the events speak then.
    #[inline]
    fn look_up(&self, data_source: Option<u64>, events: u64) -> (Source, bool) {
        let entry = self.entries[row(data_source) << EVENT_BITS | pack(events)];
        (Source::from_index((entry & !UNLISTED).into()), entry & UNLISTED != 0)
    }
}

/// Like perf, this reads only the low 16 bits. Stores often have no source, so it must not branch.
#[inline]
pub(crate) fn row(data_source: Option<u64>) -> usize {
    let row = usize::from(data_source.unwrap_or(0) as u16).min(ROWS - 2);
    std::hint::select_unpredictable(data_source.is_some(), row, ROWS - 1)
}

/// The first-level, last-level and snoop bits, each with how far it moves to join the others at the
/// top of a 32-bit word. Any other group, moved as far, lands outside them.
const GROUPS: [(u32, u32); 3] = [(0x3 << 2, 28), (0x7 << 8, 14), (0x1f << 19, 6)];

#[inline]
fn pack(events: u64) -> usize {
    let (mask, moves) =
        GROUPS.iter().fold((0, 0), |(mask, moves), (bits, by)| (mask | bits, moves | 1 << by));
    ((events as u32 & mask).wrapping_mul(moves) >> (u32::BITS - EVENT_BITS)) as usize
}

fn unpack(packed: usize) -> u64 {
    let top = (packed as u32) << (u32::BITS - EVENT_BITS);
    GROUPS.iter().fold(0, |events, (bits, by)| events | u64::from(top >> by & bits))
}

/// Adds what the events know to what the table said.
fn refine(mut source: Source, events: u64) -> Source {
    let place = source.place();
    let may_be_snooped = source.is_transfer() || place == Place::SystemCache;
    if may_be_snooped && events & (SNOOPED | MODIFIED) == SNOOPED | MODIFIED {
        source = Source::modified(place);
    }
    let was_snooped = events & SNOOPED != 0;
    source.moved_to(match place {
        Place::OtherSocket if was_snooped => Place::RemoteCache,
        _ if events & REMOTE == 0 => place,
        Place::Dram => Place::RemoteDram,
        Place::PeerCore | Place::LocalCluster | Place::PeerCluster | Place::SystemCache => {
            Place::RemoteCache
        }
        _ => place,
    })
}

fn from_events(events: u64) -> Source {
    let has = |event| events & event != 0;
    let hit = |access, miss| has(access) && !has(miss);
    let other_cache = if has(REMOTE) { Place::RemoteCache } else { Place::PeerCore };
    match () {
        () if has(SNOOPED) && has(MODIFIED) => Source::modified(other_cache),
        () if has(SNOOPED) => Source::at(other_cache),
        () if has(REMOTE) => Source::transfer(Place::OtherSocket),
        () if hit(L1_ACCESS, L1_REFILL) => Source::at(Place::L1),
        () if has(RECENTLY_FETCHED) => Source::at(Place::FillBuffer),
        () if hit(L2_ACCESS, L2_MISS) => Source::at(Place::L2),
        () if hit(LLC_ACCESS, LLC_MISS) => Source::at(Place::SystemCache),
        () => Source::UNKNOWN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spe::{Core, Midr};

    fn source(midr: u32, data_source: Option<u64>, events: u64) -> Source {
        SourceMap::new(Core::of(Some(Midr(midr))).table).look_up(data_source, events).0
    }

    const NEOVERSE_N1: u32 = 0x413f_d0c1;
    const AMPERE_ONE: u32 = 0xc00f_ac40;

    #[test]
    fn packing_keeps_exactly_the_events_that_bear_on_the_source() {
        let others = !unpack((1 << EVENT_BITS) - 1);
        assert_eq!(others.count_zeros(), EVENT_BITS);
        assert!((0..1 << EVENT_BITS).all(|packed| pack(unpack(packed) | others) == packed));
    }

    #[test]
    fn each_core_reads_a_value_by_its_own_table() {
        assert_eq!(source(NEOVERSE_N1, Some(0), 0), Source::at(Place::L1));
        assert_eq!(source(AMPERE_ONE, Some(0), 0), Source::transfer(Place::PeerCore));
        assert_eq!(source(0x480f_d060, Some(5), 0), Source::modified(Place::PeerCluster));
        assert_eq!(source(0x410f_dff0, Some(0xa), 0), Source::transfer(Place::LocalCluster));
    }

    #[test]
    fn an_absent_data_source_is_not_source_zero() {
        assert_eq!(source(NEOVERSE_N1, None, L1_ACCESS | L1_REFILL), Source::UNKNOWN);
        assert_eq!(source(AMPERE_ONE, None, L1_ACCESS), Source::at(Place::L1));
    }

    #[test]
    fn events_move_a_load_to_one_other_class() {
        assert_eq!(source(NEOVERSE_N1, Some(0xc), REMOTE), Source::transfer(Place::RemoteCache));
        assert_eq!(source(NEOVERSE_N1, Some(0xe), REMOTE), Source::at(Place::RemoteDram));
        let hitm = SNOOPED | MODIFIED;
        assert_eq!(source(NEOVERSE_N1, Some(0xd), hitm), Source::modified(Place::RemoteCache));
        assert_eq!(source(0x510f_0010, Some(9), hitm), Source::modified(Place::PeerCore));
    }
}
