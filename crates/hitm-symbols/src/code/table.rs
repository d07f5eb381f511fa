//! Symbols sorted by address, from whatever source.
//!
//! Names are not read until a symbol is looked up: most never are.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use hitm_support::text::printable;

use super::{c_string, demangle};

/// How many earlier symbols are tried for one that encloses a smaller symbol and the address.
const DEEPEST_NESTING: usize = 64;

pub(crate) const PAGE: u64 = 4096;

/// How far perf lets a symbol of no size reach when nothing follows it.
pub(crate) fn to_end_of_next_page(address: u64) -> u64 {
    address.wrapping_neg() % PAGE + PAGE
}

/// The function or variable that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol<'a> {
    /// Its name, demangled and printable.
    pub name: &'a str,
    /// How far into it the address lies.
    pub offset: u64,
    /// Its size, or the distance to the next symbol where none is stated.
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SymbolKind {
    Function,
    Variable,
    /// An address with no type, as assembly and linker scripts define.
    Label,
    /// A stub that jumps to the function of this name.
    Plt,
}

/// In order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    Global,
    Local,
    Weak,
}

/// A place in one of a table's blocks of NUL-terminated names.
#[derive(Clone, Copy)]
pub(crate) struct StoredName {
    pub block: u8,
    pub start: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct TableRow {
    pub address: u64,
    /// Zero if it is not known.
    pub size: u64,
    pub name: StoredName,
    pub kind: SymbolKind,
    pub binding: Binding,
}

type NameBlock = Box<dyn AsRef<[u8]> + Send + Sync>;

/// A [`SymbolTable`] in the making.
#[derive(Default)]
pub(crate) struct TableBuilder {
    pub entries: Vec<TableRow>,
    /// Whether the source states no sizes, so that variables reach the next symbol.
    pub lacks_sizes: bool,
    pub keep_mangled: bool,
    /// Block 0.
    own_names: Vec<u8>,
    blocks: Vec<NameBlock>,
}

impl TableBuilder {
    /// Adopts a string table, and returns its [`StoredName::block`].
    pub fn add_block(&mut self, names: NameBlock) -> u8 {
        self.blocks.push(names);
        self.blocks.len() as u8
    }

    pub fn add_name(&mut self, name: &[u8]) -> StoredName {
        let start = self.own_names.len() as u32;
        self.own_names.extend(name.iter().chain(&[0]));
        StoredName { block: 0, start }
    }

    /// Adds a function that no symbol table lists.
    pub fn add_function(&mut self, address: u64, size: u64, name: StoredName, kind: SymbolKind) {
        self.entries.push(TableRow { address, size, name, kind, binding: Binding::Global });
    }

    pub fn finish(mut self) -> SymbolTable {
        self.blocks.insert(0, Box::new(std::mem::take(&mut self.own_names)));
        self.entries.sort_by_key(|entry| entry.address);
        let mut starts = Vec::with_capacity(self.entries.len());
        let mut groups = Vec::with_capacity(self.entries.len());
        let (mut first, mut reach) = (0, 0);
        for aliases in self.entries.chunk_by(|a, b| a.address == b.address) {
            let start = aliases[0].address;
            starts.push(start);
            groups.push(Aliases { first, best: OnceLock::new(), earlier_reach: reach });
            first += aliases.len();
            reach =
                aliases.iter().fold(reach, |reach, it| reach.max(start.saturating_add(it.size)));
        }
        SymbolTable { slices: Slices::of(&starts), starts, groups, source: self }
    }
}

/// The functions and variables of one module.
pub struct SymbolTable {
    starts: Vec<u64>,
    slices: Slices,
    groups: Vec<Aliases>,
    source: TableBuilder,
}

/// Equal slices of a table's addresses. Searching all of a large table misses the cache at most steps.
struct Slices {
    base: u64,
    shift: u32,
    /// How many starts come before each slice, and then how many there are.
    before: Vec<u32>,
}

impl Slices {
    fn of(starts: &[u64]) -> Self {
        let (base, last) = (*starts.first().unwrap_or(&0), *starts.last().unwrap_or(&0));
        let shift = ((last - base) / (starts.len() as u64 / 4 + 1)).max(1).ilog2();
        let mut before = vec![0; ((last - base) >> shift) as usize + 2];
        starts.iter().for_each(|start| before[((start - base) >> shift) as usize + 1] += 1);
        (1..before.len()).for_each(|slice| before[slice] += before[slice - 1]);
        Self { base, shift, before }
    }

    /// The positions of the starts in an address's slice, or in the nearest one.
    fn around(&self, address: u64) -> Range<usize> {
        let slice = (address.saturating_sub(self.base) >> self.shift)
            .min(self.before.len() as u64 - 2) as usize;
        self.before[slice] as usize..self.before[slice + 1] as usize
    }
}

/// The symbols that start at one address.
struct Aliases {
    /// The index of its first entry.
    first: usize,
    /// The furthest end of any symbol of a stated size that starts before these.
    earlier_reach: u64,
    best: OnceLock<(Box<str>, u64)>,
}

/// A variable as the symbol table has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub name: String,
    pub addresses: Range<u64>,
}

impl SymbolTable {
    /// The symbol that holds an address.
    pub fn find(&self, address: u64) -> Option<Symbol<'_>> {
        self.groups_before(address).find_map(|group| {
            let offset = address - self.starts[group];
            let slot = &self.groups[group].best;
            if slot.get().is_none() && self.aliases(group).all(|alias| alias.size <= offset) {
                return None;
            }
            let (name, size) = slot.get_or_init(|| {
                let (name, size) = self.best(self.aliases(group));
                (name.into(), size)
            });
            (offset < *size).then_some(Symbol { name, offset, size: *size })
        })
    }

    /// The bounds of the function that holds an address.
    pub(crate) fn function(&self, address: u64) -> Option<Range<u64>> {
        let symbol = self.find(address)?;
        let start = address - symbol.offset;
        Some(start..start.saturating_add(symbol.size))
    }

    /// The stored name of the function that the stub at an address jumps to.
    pub(crate) fn stub_name(&self, address: u64) -> Option<&[u8]> {
        let rows = self.stated(self.groups_before(address).next()?);
        let stub = rows.iter().find(|it| it.kind == SymbolKind::Plt && it.address == address)?;
        Some(self.stored_name(stub))
    }

    /// Where each version of the function with a stored name starts.
    pub(crate) fn functions_named(&self, name: &[u8]) -> Vec<u64> {
        let functions = self.source.entries.iter().filter(|it| it.kind == SymbolKind::Function);
        let has_name = |it: &&TableRow| {
            matches!(self.stored_name(it).strip_prefix(name), Some([] | [b'@', ..]))
        };
        functions.filter(has_name).map(|it| it.address).collect()
    }

    /// The variables that overlap some addresses, in order. Labels are left out.
    pub(crate) fn variables(&self, addresses: Range<u64>) -> Vec<Variable> {
        let first = self.groups_before(addresses.start).last().unwrap_or(0);
        let groups = (first..self.starts.len()).take_while(|&it| self.starts[it] < addresses.end);
        let overlapping = groups.filter_map(|group| {
            let start = self.starts[group];
            let stated = self.stated(group).iter().map(|&entry| match entry.size {
                0 if self.source.lacks_sizes => TableRow { size: self.gap(group), ..entry },
                _ => entry,
            });
            let mut variables = stated
                .filter(|it| it.kind == SymbolKind::Variable && it.size > 0)
                .filter(|it| start.saturating_add(it.size) > addresses.start)
                .peekable();
            variables.peek()?;
            let (name, size) = self.best(variables);
            Some(Variable { name, addresses: start..start.saturating_add(size) })
        });
        overlapping.collect()
    }

    /// The names, as stored, that symbols at several addresses have.
    pub(crate) fn repeated_names(&self) -> HashSet<&[u8]> {
        let mut addresses = HashMap::new();
        let named =
            self.source.entries.iter().map(|entry| (self.stored_name(entry), entry.address));
        let repeated = named.filter(|&(name, at)| *addresses.entry(name).or_insert(at) != at);
        repeated.map(|(name, _)| name).collect()
    }

    /// The groups that may hold an address, nearest first.
    fn groups_before(&self, address: u64) -> impl Iterator<Item = usize> {
        let near = self.slices.around(address);
        let before = near.start + self.starts[near].partition_point(|&start| start <= address);
        let nearest = before.checked_sub(1);
        let earlier = move |&group: &usize| {
            group.checked_sub(1).filter(|_| self.groups[group].earlier_reach > address)
        };
        std::iter::successors(nearest, earlier).take(DEEPEST_NESTING)
    }

    fn stated(&self, group: usize) -> &[TableRow] {
        let end = self.groups.get(group + 1).map_or(self.source.entries.len(), |next| next.first);
        &self.source.entries[self.groups[group].first..end]
    }

    fn gap(&self, group: usize) -> u64 {
        let start = self.starts[group];
        self.starts.get(group + 1).map_or(to_end_of_next_page(start), |next| next - start)
    }

    /// A group's symbols. As in perf, the last reaches to the next group if it has no size.
    fn aliases(&self, group: usize) -> impl Iterator<Item = TableRow> {
        let gap = self.gap(group);
        let stated = self.stated(group);
        stated.iter().enumerate().map(move |(index, &entry)| match entry.size {
            0 if index + 1 == stated.len() => TableRow { size: gap, ..entry },
            _ => entry,
        })
    }

    /// The name and size of the alias that perf prefers.
    fn best(&self, aliases: impl Iterator<Item = TableRow>) -> (String, u64) {
        let named = aliases.map(|entry| (self.name(&entry), entry));
        let best = named.min_by_key(|(name, entry)| {
            let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
            let is_syscall_alias = name.starts_with("SyS") || name.starts_with("compat_SyS");
            let is_vague = (entry.size == 0, entry.kind == SymbolKind::Label);
            (is_vague, entry.binding, underscores, Reverse(name.len()), is_syscall_alias)
        });
        best.map(|(name, entry)| (name, entry.size)).unwrap_or_default()
    }

    fn stored_name(&self, entry: &TableRow) -> &[u8] {
        c_string(
            (*self.source.blocks[usize::from(entry.name.block)]).as_ref(),
            entry.name.start as usize,
        )
    }

    fn name(&self, entry: &TableRow) -> String {
        let stored = self.stored_name(entry);
        let name = if self.source.keep_mangled { printable(stored) } else { demangle(stored) };
        if entry.kind == SymbolKind::Plt { name + "@plt" } else { name }
    }
}
