//! Names the data of a lock's or an atomic's function by what its callers passed.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_recording::PAGE_SIZE;
use hitm_symbols::Frame;
use hitm_symbols::module::ModuleAddress;
use hitm_symbols::naming::{DataName, FieldKind, Layout};

use super::data_names::{FieldKey, Namer};
use super::idioms::{as_count, count_in, counted_by, is_specific, plain};
use super::label::{has_library_symbol, is_in_library_binary};
use super::sightings::{Sighting, Site, SiteId};
use crate::evidence::kept_access::ProcessAddress;
use crate::findings::code_key::CodeKey;

/// The commonest callers at one address that are asked what they passed.
const MOST_ASKED: usize = 4;
/// A line on which an instruction was not seen is taken to be like so many on which it was seen least.
const PEERS: std::ops::RangeInclusive<usize> = 3..=32;
/// A name needs this share of the samples or lines that have a say.
const AGREEMENT: f64 = 0.9;

/// The answers so far. A name depends on no more of the address than its offset in a page.
#[derive(Default)]
pub(super) struct Answers {
    by_site: HashMap<(SiteId, u64), Option<Arc<DataName>>>,
    peers: HashMap<CodeKey, Option<(SiteId, Option<FieldKey>)>>,
    frames: HashMap<ModuleAddress, Vec<Frame>>,
}

impl Namer<'_> {
    /// A name that says more than the instruction's `own`, if callers give one.
    pub(super) fn name_by_callers(
        &mut self,
        code: ModuleAddress,
        data: ProcessAddress,
        own: Option<&DataName>,
    ) -> Option<Arc<DataName>> {
        if self.sightings.is_empty() || own.is_some_and(is_specific) {
            return None;
        }
        let (sightings, key) = (self.sightings.clone(), CodeKey::in_module(code));
        let (same, others): (Vec<&Sighting>, _) =
            sightings.at(self.context, data).iter().partition(|it| sightings[it.site].code == key);
        let is_seen = !same.is_empty();
        // Any code that is passed a lock or an atomic means the same one by its address.
        let by_others = |namer: &mut Self| {
            namer.vote(others, data.address).filter(|name| name.kind != FieldKind::Plain)
        };
        self.vote(same, data.address).or_else(|| by_others(self)).or_else(|| {
            let (site, field) = self.peer(key).filter(|_| !is_seen)?;
            self.name_at_site(site, data.address).filter(|name| FieldKey::of(name) == field)
        })
    }

    /// The name on which some samples of one address agree. Those with no name have no say.
    fn vote(&mut self, mut seen: Vec<&Sighting>, address: u64) -> Option<Arc<DataName>> {
        seen.sort_by_key(|it| Reverse(it.samples));
        let votes = seen.iter().take(MOST_ASKED).filter_map(|it| {
            let name = self.name_at_site(it.site, address)?;
            Some((FieldKey::of(&name)?, name, f64::from(it.samples)))
        });
        let votes = Vec::from_iter(votes);
        let breadth = |name: &DataName| (is_specific(name), name.layout.as_ref().map(Layout::size));
        let mut widest = Vec::from_iter(&votes);
        widest.sort_by_key(|(_, name, _)| Reverse(breadth(name)));
        let all: f64 = votes.iter().map(|vote| vote.2).sum();
        let winner = widest.into_iter().find(|(key, name, _)| {
            let agrees = |(other_key, other, _): &&(FieldKey, Arc<DataName>, f64)| {
                other_key == key || !is_specific(other) || name.holds(other)
            };
            votes.iter().filter(agrees).map(|vote| vote.2).sum::<f64>() >= AGREEMENT * all
        });
        winner.map(|vote| vote.1.clone())
    }

    fn name_at_site(&mut self, id: SiteId, address: u64) -> Option<Arc<DataName>> {
        if let Some(known) = self.answers.by_site.get(&(id, address % PAGE_SIZE)) {
            return known.clone();
        }
        let site = self.sightings[id];
        let code = site.code.module_address()?;
        let name = self.names.infer_from_callers(code, &site.returns(), address, is_specific);
        let places = std::iter::once(site.code).chain(site.calls());
        let places = Vec::from_iter(places.filter_map(CodeKey::module_address));
        let name = name.map(|name| Arc::new(self.as_users_say(name, &places)));
        self.answers.by_site.insert((id, address % PAGE_SIZE), name.clone());
        name
    }

    /// `places` are the instruction and its callers, whose functions may say what a count counts.
    pub(super) fn as_users_say(&mut self, name: DataName, places: &[ModuleAddress]) -> DataName {
        let Some(count) = count_in(&name) else { return plain(name) };
        let by_code = |&at: &ModuleAddress| {
            let read = || self.context.symbols.code(&[at]).remove(0).frames;
            let frames = self.answers.frames.entry(at).or_insert_with(read);
            frames.iter().find_map(|frame| counted_by(frame.function.as_deref()?))
        };
        let by_type = name.type_name.as_deref().and_then(counted_by);
        let counted = by_type.or_else(|| places.iter().find_map(by_code));
        counted.map(|counted| as_count(&name, count, &counted)).unwrap_or(name)
    }

    /// The site of an instruction on the lines where it was hardly seen, and their field, if those
    /// lines agree. A busy lock says nothing of the many quiet ones, but these do.
    fn peer(&mut self, code: CodeKey) -> Option<(SiteId, Option<FieldKey>)> {
        if let Some(known) = self.answers.peers.get(&code) {
            return known.clone();
        }
        let mut lines = self.sightings.lines_of(code);
        lines.retain(|&(_, data)| !self.is_global(data));
        lines.truncate(*PEERS.end());
        let votes = Vec::from_iter(lines.into_iter().map(|(site, data)| {
            let field = self.name_at_site(site, data.address).and_then(|it| FieldKey::of(&it));
            let call = field.is_none().then(|| self.own_call_of(&self.sightings[site]));
            (site, field, call)
        }));
        let agreed = votes.iter().find(|(_, field, call)| {
            let same = votes.iter().filter(|other| (&other.1, &other.2) == (field, call)).count();
            PEERS.contains(&same) && same as f64 >= AGREEMENT * votes.len() as f64
        });
        let peer = agreed.map(|(site, field, _)| (*site, field.clone()));
        self.answers.peers.insert(code, peer.clone());
        peer
    }

    /// How an instruction was reached on other lines, if its data has the same `field` there.
    pub(super) fn site_of_peers(&mut self, code: CodeKey, field: Option<FieldKey>) -> Option<Site> {
        let (site, _) = self.peer(code).filter(|(_, theirs)| *theirs == field)?;
        Some(self.sightings[site])
    }

    /// The call from the user's code that most often leads to an address, if a library accesses it.
    pub fn own_call(&mut self, code: ModuleAddress, data: ProcessAddress) -> Option<CodeKey> {
        let code = CodeKey::in_module(code);
        if self.sightings.is_empty() || !has_library_symbol(self.context, code) {
            return None;
        }
        match self.sightings.at(self.context, data).iter().max_by_key(|it| it.samples) {
            Some(commonest) => self.own_call_of(&self.sightings[commonest.site]),
            None => self.site_of_peers(code, None).and_then(|site| self.own_call_of(&site)),
        }
    }

    /// Goes by symbols, which are far quicker to read than frames.
    fn own_call_of(&self, site: &Site) -> Option<CodeKey> {
        let by =
            |is_library: fn(_, _) -> bool| site.calls().find(|&it| !is_library(self.context, it));
        by(has_library_symbol).or_else(|| by(is_in_library_binary))
    }

    /// The only call in some functions that passes `field` to the library code which accesses it.
    pub(super) fn only_call(
        &mut self,
        code: ModuleAddress,
        functions: &[ModuleAddress],
        field: &FieldKey,
        address: u64,
    ) -> Option<Site> {
        let calls = functions.iter().filter_map(|&at| self.names.calls_to(code, at, address));
        let mut calls = Vec::from_iter(calls.flatten().filter_map(|(after, name)| {
            // A call that passes something unknown may be the one.
            let field_of = |name| FieldKey::of(&plain(name));
            let passed = name.and_then(field_of);
            passed.as_ref().is_none_or(|it| it == field).then_some((after, passed.is_some()))
        }));
        calls.sort_unstable();
        calls.dedup();
        let [(after, true)] = calls[..] else { return None };
        let mut site = Site { code: CodeKey::in_module(code), calls: Default::default() };
        site.calls[0] =
            Some(CodeKey::in_module(ModuleAddress { offset: after.offset - 1, ..after }));
        Some(site)
    }
}
