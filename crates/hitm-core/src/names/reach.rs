//! Gives each row the ways in which its instruction was reached.

use hashbrown::HashMap;
use hitm_recording::Result;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::Location;

use super::accesses::{Entries, Entry};
use super::callers::Reached;
use super::data_names::Namer;
use super::label::{has_library_symbol, is_in_library_binary};
use super::sightings::{Sightings, SiteId};
use crate::context::Context;
use crate::findings::ranking::Ranking;

/// The ways to name for a library's instruction or a lock, and for any other.
const MOST_WAYS: [usize; 2] = [32, 6];
/// Without samples of callers, the functions of so many of the costliest accesses are searched.
const MOST_SEARCHED: usize = 4;

/// The lines of each listed finding that have sightings.
pub(super) fn sighted_lines(
    sightings: &Sightings,
    ranking: &Ranking,
    finding_count: usize,
) -> Result<Vec<Vec<Location>>> {
    let mut lines = vec![Vec::new(); finding_count];
    for bucket in (0..BUCKETS).filter(|_| !sightings.is_empty()) {
        ranking.listed_lines(bucket, |line, finding| {
            lines[finding].extend((!sightings.on(line).is_empty()).then_some(line));
        })?;
    }
    Ok(lines)
}

impl Entries {
    /// Adds what samples showed on some lines.
    pub(super) fn add_sightings(
        &mut self,
        context: Context,
        sightings: &Sightings,
        lines: &[Location],
    ) {
        if lines.is_empty() {
            return;
        }
        let rows = self.list.iter().enumerate().map(|(row, it)| ((it.key, it.offset), row));
        let rows = HashMap::<_, _>::from_iter(rows);
        let mut found = vec![(HashMap::<SiteId, u64>::new(), None); self.list.len()];
        for sighting in lines.iter().flat_map(|&line| sightings.on(line)) {
            let key = (sightings[sighting.site].code, Some(sighting.offset.into()));
            let Some((sites, first)) = rows.get(&key).map(|&row| &mut found[row]) else { continue };
            *sites.entry(sighting.site).or_default() += u64::from(sighting.samples);
            *first = Some(first.unwrap_or(sighting).min(sighting));
        }
        for (entry, (sites, first)) in self.list.iter_mut().zip(found) {
            entry.reached = Reached::seen(sites.into_iter().map(|(id, n)| (sightings[id], n)));
            // A row of many lines is named on one of them, which had better have callers.
            if let (Some(first), Some((data, _)), [_, _, ..]) = (first, &mut entry.row.first, lines)
            {
                let seen = sightings.data(first);
                let is_noted = context.recording.objects.has_any(data.space, data.address);
                if !is_noted && { seen.space } == { data.space } {
                    (*data, entry.row.last_time) = (seen, seen.time.0);
                }
            }
        }
    }

    pub(super) fn keep_commonest_ways(&mut self, context: Context) {
        for entry in self.list.iter_mut().filter(|entry| !entry.reached.is_empty()) {
            let needs_callers = entry.is_named_lock() || has_library_symbol(context, entry.key);
            entry.reached.keep(MOST_WAYS[usize::from(!needs_callers)]);
        }
    }

    /// Finds the likely callers of the library code that no sample showed with any. `finding` is
    /// the one that this line is part of.
    pub(super) fn infer_ways(
        &mut self,
        context: Context,
        namer: &mut Namer,
        finding: Option<&Self>,
    ) {
        let is_unreached = |entry: &Entry| {
            entry.reached.is_empty()
                && entry.offset.is_some()
                && has_library_symbol(context, entry.key)
        };
        let mut functions =
            Vec::from_iter(self.list.iter().filter(|entry| {
                !is_in_library_binary(context, entry.key) && entry.name().is_some()
            }));
        functions.sort_unstable_by_key(|entry| entry.rank());
        let functions = functions.into_iter().filter_map(Entry::exact_code);
        let functions = functions.filter(|at| namer.allowed().contains(at));
        let functions = Vec::from_iter(functions.take(MOST_SEARCHED));
        for entry in self.list.iter_mut().filter(|entry| is_unreached(entry)) {
            let field = entry.field_key();
            let like = finding.into_iter().flat_map(|finding| &finding.list).find(|other| {
                other.key == entry.key && !other.reached.is_empty() && other.field_key() == field
            });
            let inferred = || {
                let site = namer.site_of_peers(entry.key, field.clone()).or_else(|| {
                    let (code, data) = (entry.exact_code()?, entry.row.data()?);
                    namer.only_call(code, &functions, field.as_ref()?, data.address)
                });
                site.map(Reached::inferred)
            };
            entry.reached =
                like.map(|it| it.reached.borrowed()).or_else(inferred).unwrap_or_default();
        }
    }
}
