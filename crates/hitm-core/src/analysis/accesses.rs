//! Turns a profile's rows into the report's accesses, and names them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use hashbrown::HashMap;

use super::Context;
use super::causes::CodeKey;
use super::instructions::Instructions;
use super::profile::{Row, RowKey};
use super::remote::CodeUse;
use super::touch::Spot;
use crate::module::{ModuleAddress, ModuleKind};
use crate::report::{AccessUse, Address, Frame, Operation};
use crate::symbols::Code;
use crate::timeline::Space;
use crate::wording::share;
use crate::{Pid, printable};

/// One instruction at one offset, in all processes that map it.
pub(super) struct Entry {
    pub key: CodeKey,
    pub offset: Option<u64>,
    /// The instruction in the lowest pid.
    pub code: Spot,
    pub row: Row,
    pub is_cause: bool,
}

/// The entries of a line or a finding.
#[derive(Default)]
pub(super) struct Entries {
    pub list: Vec<Entry>,
    pub pids: BTreeSet<Pid>,
    pub omitted: u64,
}

impl Entries {
    pub fn of_lines(context: Context, rows: HashMap<RowKey, Row>) -> Self {
        Self::merge(
            context,
            rows.into_iter().filter_map(|(key, row)| {
                Some((Spot::new(key.space, key.ip, row.data?.time), Some(key.offset), row))
            }),
        )
    }

    /// There can be very many instructions, so only the costliest become entries.
    pub fn of_remote(context: Context, code: HashMap<(Space, u64), CodeUse>) -> Self {
        let mut sums = HashMap::<CodeKey, (CodeUse, Spot)>::with_capacity_and_hasher(
            code.len(),
            Default::default(),
        );
        let mut spaces = hashbrown::HashSet::new();
        for ((space, ip), used) in code {
            let spot = Spot::new(space, ip, used.time());
            let sum = sums.entry(CodeKey::of(context, spot)).or_insert((CodeUse::default(), spot));
            sum.0 += used;
            sum.1 = sum.1.lower(spot, context);
            spaces.insert(space);
        }
        let (mut sums, most) = (Vec::from_iter(sums), context.options.accesses_per_finding);
        let omitted = sums.len().saturating_sub(most) as u64;
        if omitted > 0 {
            sums.select_nth_unstable_by_key(most, |(key, (used, _))| (Reverse(used.tally), *key));
        }
        let list = sums.into_iter().take(most).map(|(key, (used, code))| {
            let row = Row { loads: used.tally.count, cycles: used.tally.cycles, ..Row::default() };
            Entry { key, offset: None, code, row, is_cause: false }
        });
        let pids = spaces.into_iter().filter_map(|space| context.timeline.owner(space).known());
        Self { list: list.collect(), pids: pids.collect(), omitted }
    }

    fn merge(context: Context, rows: impl Iterator<Item = (Spot, Option<u64>, Row)>) -> Self {
        let (mut entries, mut positions) = (Self::default(), HashMap::new());
        for (code, offset, row) in rows {
            let key = CodeKey::of(context, code);
            let position = *positions.entry((key, offset)).or_insert_with(|| {
                entries.list.push(Entry {
                    key,
                    offset,
                    code,
                    row: Row::default(),
                    is_cause: false,
                });
                entries.list.len() - 1
            });
            let entry = &mut entries.list[position];
            entry.code = entry.code.lower(code, context);
            entry.row += row;
            entries.pids.extend(context.timeline.owner(code.space).known());
        }
        entries
    }

    /// Keeps the causes, and then the costliest.
    pub fn keep(&mut self, most: usize) {
        self.list.sort_unstable_by_key(|entry| (!entry.is_cause, entry.rank(), entry.offset));
        self.omitted += self.list.len().saturating_sub(most) as u64;
        self.list.truncate(most);
    }

    pub fn instructions(&self) -> impl Iterator<Item = ModuleAddress> {
        self.list.iter().filter_map(|entry| entry.key.module_address())
    }

    pub fn to_report(
        &self,
        context: Context,
        names: &CodeNames,
        all_cycles: u64,
    ) -> Vec<AccessUse> {
        let mut entries = Vec::from_iter(&self.list);
        entries.sort_unstable_by_key(|entry| (entry.offset, entry.rank()));
        entries.into_iter().map(|entry| entry.to_report(context, names, all_cycles)).collect()
    }
}

impl Entry {
    fn rank(&self) -> (Reverse<(u64, u64)>, CodeKey) {
        (Reverse((self.row.cycles, self.row.loads + self.row.stores)), self.key)
    }

    fn to_report(&self, context: Context, names: &CodeNames, all_cycles: u64) -> AccessUse {
        let (row, at) = (&self.row, self.key.module_address());
        let operand = at
            .filter(|_| !row.is_skidded)
            .and_then(|at| names.instructions.operand(at, row.loads > 0));
        let reads = row.loads > 0 || operand.is_some_and(|operand| operand.reads);
        let writes = row.stores > 0 || operand.is_some_and(|operand| operand.writes);
        let operation = match (reads, writes) {
            _ if row.atomics > 0 || operand.is_some_and(|operand| operand.atomic) => {
                Operation::Atomic
            }
            (true, true) => Operation::Update,
            (_, true) => Operation::Write,
            (_, false) => Operation::Read,
        };
        let mut tids = Vec::from_iter(row.tids.iter().filter_map(|tid| tid.known()));
        tids.sort_unstable();
        let thread_names = BTreeSet::from_iter(
            tids.iter().filter_map(|&tid| context.timeline.thread_name(tid, crate::Nanos::UNKNOWN)),
        );
        let [p50_cycles, p99_cycles] = row.latencies.percentiles([50, 99]);
        let frames = at.map_or(&[][..], |at| &names.code[&at].frames);
        let module = at.map(|at| &context.timeline.modules()[at.module.0 as usize]);
        let path = module.map(|module| printable(module.path.as_os_str().as_encoded_bytes()));
        let unnamed = match (at, module, &path) {
            (Some(at), Some(module), Some(path)) if module.kind == ModuleKind::File => {
                format!("{}+{:#x}", file_name(path), at.offset)
            }
            _ => Address(self.code.address).to_string(),
        };
        AccessUse {
            offset: self.offset,
            size: operand.and_then(|operand| operand.size),
            operation,
            is_cause: self.is_cause,
            tids,
            thread_names: thread_names.into_iter().map(String::from).collect(),
            loads: row.loads,
            stores: row.stores,
            atomics: row.atomics,
            share: share(row.cycles, all_cycles),
            cycles: Some(row.cycles),
            p50_cycles,
            p99_cycles,
            transfers: self.offset.map(|_| row.transfers),
            ip: Address(self.code.address),
            module: path,
            module_offset: at.map(|at| Address(at.offset)),
            frame: frames.first().cloned().unwrap_or_default(),
            inlined_into: frames.iter().skip(1).cloned().collect(),
            code: own_frame(frames).map_or(unnamed, label),
            ..AccessUse::default()
        }
    }
}

/// The source of every instruction that the report shows.
pub(super) struct CodeNames<'a> {
    code: HashMap<ModuleAddress, Code>,
    instructions: &'a Instructions<'a>,
}

impl<'a> CodeNames<'a> {
    pub fn of(
        context: Context,
        instructions: &'a Instructions<'a>,
        shown: impl Iterator<Item = ModuleAddress>,
    ) -> Self {
        let shown = Vec::from_iter(shown);
        Self {
            code: shown.iter().copied().zip(context.symbols.code(&shown)).collect(),
            instructions,
        }
    }
}

/// The innermost named frame that is not in a language's own library, where all atomics end up.
fn own_frame(frames: &[Frame]) -> Option<&Frame> {
    const LIBRARIES: [&str; 9] = [
        "/usr/include/",
        "/include/c++/",
        "/lib/gcc/",
        "/rustc/",
        "/library/core/src/",
        "/src/sync/atomic/",
        "/include/asm/",
        "/include/asm-generic/",
        "/include/linux/atomic/",
    ];
    let is_library = |frame: &Frame| {
        frame.file.as_ref().is_some_and(|file| LIBRARIES.iter().any(|folder| file.contains(folder)))
    };
    let mut named = frames.iter().filter(|frame| frame.function.is_some());
    named.clone().find(|frame| !is_library(frame)).or(named.next_back())
}

fn label(frame: &Frame) -> String {
    let function = frame.function.as_deref().unwrap_or_default();
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{function} {}:{line}", file_name(file)),
        _ => function.into(),
    }
}

pub(super) fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}
