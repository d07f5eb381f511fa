//! Turns a profile's rows into the report's accesses, and names them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use hitm_recording::{Nanos, Pid, Tid};
use hitm_support::tables::tally::Tally;
use hitm_symbols::module::ModuleAddress;
use hitm_symbols::naming::DataName;

use super::callers::{LockUse, Reached, takers};
use super::data_names::{FieldKey, Named, Namer};
use super::idioms::is_lock;
use super::label::CodeNames;
use super::profile::{Omitted, Row, RowKey};
use super::tenants::share_names;
use crate::context::Context;
use crate::evidence::cost::{Cost, TRANSFER_CYCLES};
use crate::evidence::instructions::Instructions;
use crate::findings::code_key::CodeKey;
use crate::findings::remote::{CodeUse, Loads, RemoteUse};
use crate::report::{AccessUse, Address, Taker};

const MOST_THREAD_NAMES: usize = 8;

/// One instruction at one offset, in all processes that map it.
pub(crate) struct Entry {
    pub key: CodeKey,
    pub offset: Option<u64>,
    /// The instruction's address in one process.
    ip: u64,
    pub row: Row,
    /// Whether it is the first, and the second, of the two accesses that explain a finding.
    pub is_side: [bool; 2],
    pub named: Option<Named>,
    pub(super) reached: Reached,
    /// Whether its memory held something else when the costliest access was made.
    pub is_other_tenant: bool,
    /// Those of the entries that were joined to it.
    other_offsets: Vec<u64>,
}

/// The entries of a line or a finding.
#[derive(Default)]
pub(crate) struct Entries {
    pub list: Vec<Entry>,
    /// In order.
    pub pids: Vec<Pid>,
    pub omitted: u64,
    /// The stores of rows that never became entries.
    unseen_stores: u64,
}

impl Entries {
    pub fn of_lines(rows: HashMap<RowKey, Row>, pids: Vec<Pid>, omitted: Omitted) -> Self {
        let list = rows.into_iter().filter_map(|(key, row)| {
            Some(Entry::new(key.code, Some(key.offset), row.first?.1, row))
        });
        Self { list: list.collect(), pids, omitted: omitted.rows, unseen_stores: omitted.stores }
    }

    pub fn of_remote(remote: &RemoteUse) -> Self {
        let list = remote.code.iter().map(|&(key, CodeUse { loads, ip: (_, ip) })| {
            let Loads { cost, tally: Tally { cycles, count } } = loads;
            Entry::new(key, None, ip, Row { loads: count, cycles, cost, ..Row::default() })
        });
        Self {
            list: list.collect(),
            pids: remote.pids().into_iter().collect(),
            omitted: remote.omitted_code,
            unseen_stores: 0,
        }
    }

    /// Divides a cost that was not measured among the stores.
    pub fn charge_stores(&mut self, cost: Cost) {
        let stores = self.list.iter().map(|entry| entry.row.stores).sum::<u64>();
        let stores = (stores + self.unseen_stores).max(1);
        for row in self.list.iter_mut().map(|entry| &mut entry.row) {
            row.cost +=
                Cost((u128::from(cost.0) * u128::from(row.stores) / u128::from(stores)) as u64);
        }
    }

    /// Keeps the causes, and then the costliest. Stores cost nothing themselves, but are what the
    /// loads wait for, so the last few places are for the busiest of those.
    pub fn keep(&mut self, most: usize) {
        self.list.sort_unstable_by_key(|entry| (!entry.is_cause(), entry.rank(), entry.offset));
        let most = most.max(2);
        if self.list.len() > most {
            self.list[most - most / 4..].sort_by_key(|entry| Reverse(entry.row.stores));
        }
        self.omitted += self.list.len().saturating_sub(most) as u64;
        self.list.truncate(most);
        self.list.shrink_to_fit();
    }

    pub fn name(&mut self, context: Context, namer: &mut Namer) {
        let line_of = |entry: &Entry| entry.row.data().map(|data| data.line(context));
        self.list.sort_unstable_by_key(|entry| (line_of(entry), entry.offset, entry.key));
        for entry in &mut self.list {
            entry.named = entry.row.data().map(|data| namer.name(entry.exact_code(), data));
        }
        self.mark_other_tenants();
        for entries in self.list.chunk_by_mut(|a, b| line_of(a) == line_of(b)) {
            share_names(context, entries);
            let named = entries.iter_mut().filter_map(|it| it.row.visits().zip(it.named.as_mut()));
            namer.name_by_objects(named);
        }
    }

    /// Joins the entries of one instruction and field, whose offset differs from line to line.
    pub fn merge_fields(&mut self) {
        self.list
            .sort_by_cached_key(|entry| (entry.key, entry.field_key(), entry.rank(), entry.offset));
        self.list.dedup_by(|next, kept| {
            let is_same = next.key == kept.key
                && next.field_key().is_some_and(|key| Some(key) == kept.field_key());
            if is_same {
                kept.row += std::mem::take(&mut next.row);
                kept.reached.absorb(&mut next.reached);
                kept.other_offsets.extend(next.offsets());
                kept.is_side = [0, 1].map(|side| kept.is_side[side] || next.is_side[side]);
            }
            is_same
        });
    }

    /// Their instructions, and the calls that led to those.
    pub fn code(&self) -> impl Iterator<Item = CodeKey> {
        self.list.iter().flat_map(|entry| entry.reached.calls().chain([entry.key]))
    }

    /// The fields that cost more than `least`, costliest first.
    pub fn costly_names(&self, least: Cost) -> Vec<&DataName> {
        let mut fields = BTreeMap::new();
        for entry in &self.list {
            if let Some((key, name)) = entry.field_key().zip(entry.name()) {
                fields.entry(key).or_insert((Cost(0), name)).0 += entry.row.cost;
            }
        }
        let mut fields = Vec::from_iter(fields.into_values().filter(|(cost, _)| *cost > least));
        fields.sort_by_key(|(cost, _)| Reverse(*cost));
        fields.into_iter().map(|(_, name)| name).collect()
    }

    /// Who takes the locks among them.
    pub fn takers(&self, context: Context, names: &CodeNames, time: Cost) -> Vec<Taker> {
        let uses = self.list.iter().filter(|entry| entry.is_lock(names)).map(|entry| LockUse {
            code: entry.key,
            reached: &entry.reached,
            share: entry.row.cost.share_of(time),
        });
        takers(context, names, uses)
    }

    /// Puts them in the order of their data.
    pub fn sort(&mut self, is_one_line: bool) {
        let place = |entry: &Entry| {
            entry.name().filter(|_| !is_one_line).map(|name| name.offset).or(entry.offset)
        };
        self.list.sort_unstable_by_key(|entry| (place(entry), entry.rank(), entry.offset));
    }

    pub fn to_report(
        &self,
        context: Context,
        instructions: &Instructions,
        names: &CodeNames,
        time: Cost,
        is_one_line: bool,
    ) -> Vec<AccessUse> {
        self.list
            .iter()
            .map(|entry| entry.to_report(context, instructions, names, time, is_one_line))
            .collect()
    }
}

impl Entry {
    fn new(key: CodeKey, offset: Option<u64>, ip: u64, row: Row) -> Self {
        let (is_side, named, reached, is_other_tenant, other_offsets) = Default::default();
        Self { key, offset, ip, row, is_side, named, reached, is_other_tenant, other_offsets }
    }

    /// Where in their lines its accesses are.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        self.offset.iter().chain(&self.other_offsets).copied()
    }

    fn is_cause(&self) -> bool {
        self.is_side.contains(&true)
    }

    /// The instruction, unless the samples' address may be that of a later one.
    pub fn exact_code(&self) -> Option<ModuleAddress> {
        self.key.module_address().filter(|_| !self.row.is_skidded)
    }

    pub fn name(&self) -> Option<&DataName> {
        self.named.as_ref()?.name.as_deref()
    }

    pub(super) fn is_named_lock(&self) -> bool {
        self.name().is_some_and(is_lock)
    }

    fn is_lock(&self, names: &CodeNames) -> bool {
        let is_unknown = self.offset.is_some() && self.name().is_none_or(|it| it.layout.is_none());
        self.is_named_lock() || (is_unknown && self.reached.is_in_lock(self.key, names))
    }

    pub fn field_key(&self) -> Option<FieldKey> {
        FieldKey::of(self.name()?)
    }

    /// Stores have no latency, but they are what the loads wait for.
    pub fn cost(&self) -> u64 {
        self.row.cycles + u64::from(TRANSFER_CYCLES) * self.row.stores
    }

    pub(super) fn rank(&self) -> (Reverse<(Cost, u64, u64)>, CodeKey) {
        (Reverse((self.row.cost, self.cost(), self.row.loads)), self.key)
    }

    fn to_report(
        &self,
        context: Context,
        instructions: &Instructions,
        names: &CodeNames,
        time: Cost,
        is_one_line: bool,
    ) -> AccessUse {
        let (row, at) = (&self.row, self.key.module_address());
        let operand = self.exact_code().and_then(|at| instructions.operand(at, row.loads > 0));
        let mut tids =
            Vec::from_iter(row.tids.iter().filter_map(|tid| tid.known()).map(Tid::as_recorded));
        // Only the idle threads, which all become 0, can be out of order.
        tids.sort();
        tids.shrink_to_fit();
        let (mut thread_names, mut numbers) = (BTreeSet::new(), Vec::new());
        for &tid in &tids {
            if thread_names.len() == MOST_THREAD_NAMES {
                break;
            }
            let number = context.timeline.thread_name_number(tid, Nanos::UNKNOWN);
            if let Some(number) = number.filter(|number| !numbers.contains(number)) {
                numbers.push(number);
                thread_names.insert(context.timeline.numbered_thread_name(number));
            }
        }
        let [p50_cycles, p99_cycles] = row.latencies.percentiles([50, 99]);
        let (frames, own) = (names.frames(self.key), self.reached.own_level(self.key, names));
        let name = self.name();
        let module = at.map(|at| context.timeline.module(at.module));
        AccessUse {
            offset: self.offset,
            size: operand.and_then(|operand| operand.size),
            operation: row.operation(operand),
            is_cause: self.is_cause(),
            tids,
            thread_names: thread_names.into_iter().map(String::from).collect(),
            loads: row.loads,
            stores: row.stores,
            atomics: row.atomics,
            share: row.cost.share_of(time),
            cycles: context.measured(row.cycles),
            p50_cycles,
            p99_cycles,
            transfers: self.offset.and(context.measured(row.transfers)),
            ip: Address(self.ip),
            module: module.as_ref().map(|module| module.name()),
            build_id: module.and_then(|module| Some(module.build_id.as_ref()?.to_string())),
            module_offset: at.map(|at| Address(at.offset)),
            place: at,
            frame: frames.first().cloned().unwrap_or_default(),
            inlined_into: frames.iter().skip(1).cloned().collect(),
            code: own.unwrap_or_else(|| names.shown(self.key)).label(context),
            own_frame: own.and_then(|level| level.frame.cloned()),
            code_inferred: self.reached.is_inferred && own.is_some_and(|it| it.code != self.key),
            callers: self.reached.commonest(context, self.key, names),
            is_lock: self.is_lock(names),
            variable: name.and_then(|name| name.variable_or_holder().map(String::from)),
            type_name: name.and_then(|name| name.type_name.clone()),
            field: name.and_then(|name| {
                if is_one_line { name.field.clone() } else { name.field_pattern.clone() }
            }),
            type_offset: name
                .filter(|name| name.type_name.is_some() && !name.has_unknown_index)
                .map(|name| name.offset),
            inferred: name.is_some_and(|name| name.inferred),
        }
    }
}
