//! Guesses at the unit that defines a variable, made without parsing any.
//!
//! DWARF has no dependable index of variables, and parsing all of a kernel's takes seconds. But a
//! definition spells out its address, either in its unit or in the unit's part of `.debug_addr`,
//! and bytes can be searched at the speed of memory.

use std::ops::Range;
use std::sync::OnceLock;

use hitm_support::parallel::Joint;
use memchr::memmem;

use crate::dwarf::{Dwarf, Unit, UnitId};

const CHUNK: usize = 4 << 20;

/// The length of an expression, and its `DW_OP_addr`. The address follows.
const ADDRESS_EXPRESSION: [u8; 2] = [9, gimli::DW_OP_addr.0];

/// Likewise for a thread-local variable, whose offset follows.
const THREAD_LOCAL_EXPRESSION: [u8; 2] = [10, gimli::DW_OP_const8u.0];

/// LLVM merges no more bytes of variables than one instruction can reach.
const LARGEST_MERGED: u64 = 4096;

const MOST_GUESSES: usize = 32;

const MOST_MENTIONS_IN_A_CHUNK: usize = CHUNK / 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mention {
    address: u64,
    /// Whether it looks like the value of a call's argument, which is far more common.
    is_argument: bool,
    offset: usize,
}

/// The places in `.debug_info` that look like a fixed location, in order of address.
#[derive(Default)]
pub(super) struct Mentions {
    direct: Joint<Vec<Mention>>,
    /// The same for thread-local variables, by their offset in their block.
    thread_local: Joint<Vec<Mention>>,
    /// Where the part of `.debug_addr` of each unit starts.
    address_bases: OnceLock<Vec<OnceLock<Option<usize>>>>,
}

impl Mentions {
    fn direct(&self, dwarf: &Dwarf<'_>) -> &[Mention] {
        search(&self.direct, dwarf, ADDRESS_EXPRESSION, |_| true)
    }

    /// The units that may define the thread-local variable at an offset.
    pub fn units_with_thread_local(&self, dwarf: &Dwarf<'_>, offset: u64) -> Vec<UnitId> {
        let is_plausible = |offset| offset <= u32::MAX.into();
        let all = search(&self.thread_local, dwarf, THREAD_LOCAL_EXPRESSION, is_plausible);
        units_mentioning(dwarf, all, offset).collect()
    }

    /// The units that may define the variable at an address, likeliest first.
    pub fn units_with(&self, dwarf: &Dwarf<'_>, address: u64) -> Vec<UnitId> {
        let bytes = address.to_le_bytes();
        let listed = memmem::find_iter(dwarf.elf().section(".debug_addr"), &bytes);
        let listed =
            listed.take(MOST_GUESSES).filter_map(|at| self.unit_with_address_entry(dwarf, at));
        listed.chain(units_mentioning(dwarf, self.direct(dwarf), address)).collect()
    }

    /// The units that may have merged the variable at an address with those before it.
    pub fn units_merging(&self, dwarf: &Dwarf<'_>, address: u64) -> Vec<UnitId> {
        let nearby = address.saturating_sub(LARGEST_MERGED)..address;
        let direct = self.direct(dwarf);
        let before = direct[..direct.partition_point(|it| it.address < address)].iter();
        let direct =
            before.rev().take_while(|it| nearby.contains(&it.address)).find(|it| !it.is_argument);
        let direct = direct.and_then(|it| dwarf.unit_id_holding(it.offset));
        let listed = last_entry_within(dwarf.elf().section(".debug_addr"), nearby);
        let listed = listed.and_then(|at| self.unit_with_address_entry(dwarf, at));
        direct.into_iter().chain(listed).collect()
    }

    /// Linkers keep the parts of `.debug_addr` in the order of their units. Some units have none.
    fn unit_with_address_entry(&self, dwarf: &Dwarf<'_>, offset: usize) -> Option<UnitId> {
        let count = dwarf.unit_count();
        let bases = self.address_bases.get_or_init(|| vec![OnceLock::new(); count]);
        let base_of = |index: usize| {
            let read = || dwarf.visit(dwarf.unit_id(index), |unit| address_base(unit)).flatten();
            Some((index, (*bases[index].get_or_init(read))?))
        };
        let (mut rest, mut found) = (0..count, None);
        while !rest.is_empty() {
            let middle = rest.start.midpoint(rest.end);
            match (middle..rest.end).find_map(base_of) {
                Some((index, base)) if base <= offset => {
                    (found, rest.start) = (Some(dwarf.unit_id(index)), index + 1);
                }
                _ => rest.end = middle,
            }
        }
        found
    }
}

fn search<'m>(
    mentions: &'m Joint<Vec<Mention>>,
    dwarf: &Dwarf<'_>,
    expression: [u8; 2],
    is_plausible: fn(u64) -> bool,
) -> &'m [Mention] {
    let elf = dwarf.elf();
    let info = elf.section(".debug_info");
    let in_chunk = |index: usize| {
        let start = index * CHUNK;
        let with_overlap = &info[start..info.len().min(start + CHUNK + 1)];
        let found = memmem::find_iter(with_overlap, &expression);
        let found = found.filter_map(|at| mention(info, start + at));
        let found = found.filter(|it| is_plausible(it.address));
        let found = Vec::from_iter(found.take(MOST_MENTIONS_IN_A_CHUNK));
        elf.release(with_overlap);
        found
    };
    mentions.get(info.len().div_ceil(CHUNK), in_chunk, Vec::extend, |all| all.sort_unstable())
}

fn units_mentioning(
    dwarf: &Dwarf<'_>,
    mentions: &[Mention],
    address: u64,
) -> impl Iterator<Item = UnitId> {
    let from = &mentions[mentions.partition_point(|it| it.address < address)..];
    let own = from.iter().take_while(move |it| it.address == address).take(MOST_GUESSES);
    own.filter_map(|it| dwarf.unit_id_holding(it.offset))
}

fn address_base(unit: &Unit<'_>) -> gimli::Result<Option<usize>> {
    let unit = unit.with_lines();
    let root = unit.entry(unit.header.root_offset())?;
    let has_part =
        root.has_attr(gimli::DW_AT_addr_base) || root.has_attr(gimli::DW_AT_GNU_addr_base);
    Ok(has_part.then_some(unit.addr_base.0))
}

fn mention(info: &[u8], offset: usize) -> Option<Mention> {
    let address =
        u64::from_le_bytes(*info.get(offset + ADDRESS_EXPRESSION.len()..)?.first_chunk()?);
    let registers = gimli::DW_OP_reg0.0..=gimli::DW_OP_reg31.0;
    let is_argument =
        matches!(&info[..offset], [.., 1, operation] if registers.contains(operation));
    Some(Mention { address, is_argument, offset })
}

/// The offset of the greatest address in a range. Headers are as long as an entry.
fn last_entry_within(table: &[u8], addresses: Range<u64>) -> Option<usize> {
    let entries = table.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry)).zip(0..);
    let (_, index): (u64, usize) = entries.filter(|(it, _)| addresses.contains(it)).max()?;
    Some(index * size_of::<u64>())
}
