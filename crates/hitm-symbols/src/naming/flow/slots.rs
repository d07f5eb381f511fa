//! Finds the variables at a place in the frame. With its inlined calls, a function can have thousands.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::state::State;
use super::value::Base;
use crate::instruction::Register;
use crate::naming::sources::Local;
use crate::naming::types::Fuel;

/// A variable's position among the locals, and an offset in it.
type Tenant = (usize, i64);

pub(super) struct Slots<'m> {
    locals: &'m [Local],
    /// Each [`Local::base`].
    bases: BTreeSet<Option<Register>>,
    /// By base and distance from it: the variables that are ever there.
    tenants: HashMap<(Option<Register>, i64), Vec<Tenant>>,
}

impl<'m> Slots<'m> {
    pub fn new(locals: &'m [Local]) -> Self {
        Self { locals, bases: locals.iter().map(|it| it.base).collect(), tenants: HashMap::new() }
    }

    /// The variables at an offset in the frame while `code` runs, in order, and the offset in each.
    pub fn at(
        &mut self,
        offset: i64,
        code: u64,
        state: &State,
        fuel: &Fuel,
    ) -> Option<Vec<(&'m Local, i64)>> {
        let (locals, mut found) = (self.locals, Vec::new());
        for &base in &self.bases {
            let start = base.map_or(Some(0), |register| state[register].exactly(Base::Frame));
            let Some(distance) = start.and_then(|it| offset.checked_sub(it)) else { continue };
            let tenants = self.tenants.entry((base, distance)).or_insert_with(|| {
                let own = locals.iter().enumerate().filter(|(_, local)| local.base == base);
                let there = own.filter_map(|(at, local)| Some((at, offset_in(local, distance)?)));
                let tenants = Vec::from_iter(there);
                fuel.spend(locals.len() / 16 + tenants.len() * size_of::<Tenant>());
                tenants
            });
            fuel.spend(tenants.len() / 16)?;
            found.extend(tenants.iter().filter(|(at, _)| locals[*at].code.contains(&code)));
        }
        found.sort_unstable();
        Some(found.into_iter().map(|(at, offset): Tenant| (&locals[at], offset)).collect())
    }
}

fn offset_in(local: &Local, from_base: i64) -> Option<i64> {
    let within = u64::try_from(from_base.checked_sub(local.offset)?).ok()?;
    local.bytes.start.checked_add(within).filter(|&at| at < local.bytes.end).map(|at| at as i64)
}
