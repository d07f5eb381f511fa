//! A module's functions, divided by their units so that threads can analyse them side by side.

use hashbrown::HashMap;
use hitm_support::tables::digest;
use rayon::prelude::*;

use super::flow::Accesses;
use super::sources::Catalog;
use crate::dwarf::UnitId;

/// It is fixed, so that names cannot depend on the number of threads. Each shard reads anew the
/// types that units have in common.
const SHARDS: usize = 8;

/// Some functions of a module, and the types that they use.
pub(super) struct Shard<'a> {
    pub catalog: Catalog<'a>,
    /// By the entry point.
    functions: HashMap<u64, Option<Accesses>>,
}

impl<'a> Shard<'a> {
    fn new(catalog: Catalog<'a>) -> Self {
        Self { catalog, functions: HashMap::new() }
    }

    /// Those of the function around some code, which is analysed once.
    pub fn accesses_around(&mut self, code: u64) -> Option<&Accesses> {
        let (entry, catalog) = (self.catalog.entry_of(code)?, &mut self.catalog);
        let analyse = || Accesses::of(&catalog.function(code)?, catalog);
        self.functions.entry(entry).or_insert_with(analyse).as_ref()
    }
}

/// Those of one module. There is at least one.
pub(super) struct Shards<'a>(Vec<Shard<'a>>);

impl<'a> Shards<'a> {
    pub fn new(first: Catalog<'a>) -> Self {
        let others = Vec::from_iter((1..SHARDS).map_while(|_| first.sibling()));
        Self([first].into_iter().chain(others).map(Shard::new).collect())
    }

    /// For questions that are about no function.
    pub fn catalog(&mut self) -> &mut Catalog<'a> {
        &mut self.0[0].catalog
    }

    pub fn of(&mut self, code: u64) -> &mut Shard<'a> {
        let number = self.number(code);
        &mut self.0[number]
    }

    fn number(&self, code: u64) -> usize {
        match self.0[0].catalog.source.unit_at(code) {
            Some(UnitId::Main(start)) => digest::slot(start as u64, SHARDS),
            _ => 0,
        }
    }

    /// Analyses the functions around some code, on all threads of the current rayon pool.
    pub fn analyse(&mut self, code: impl Iterator<Item = u64>) {
        let mut lists = [const { Vec::new() }; SHARDS];
        code.for_each(|code| lists[self.number(code)].push(code));
        self.0.par_iter_mut().zip(lists).with_max_len(1).for_each(|(shard, list)| {
            list.into_iter().for_each(|code| _ = shard.accesses_around(code));
        });
    }
}
