//! Puts the lines and findings that are shown into the report's terms.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::accesses::{CodeNames, Entries};
use super::causes::{Cause, CodeKey, Subject};
use super::gather::Gathered;
use super::judge::Judged;
use super::profile::{Profile, Profiles};
use super::remote::{Area, RemoteUse};
use super::tally::Routes;
use super::touch::Spot;
use super::{Context, advice, home};
use crate::machine::is_kernel;
use crate::report::{Address, Finding, Usage, Verdict};
use crate::timeline::Location;
use crate::wording::share;
use crate::{AccessKind, Node, Result, printable};

/// A line or a finding whose accesses are not yet named.
struct Draft {
    usage: Usage,
    entries: Entries,
    /// Where it is, if it is one line.
    location: Option<Location>,
    line_count: u64,
    /// For remote memory: the loads that each node's own memory served.
    local_loads: Vec<(Node, u64)>,
}

pub(super) fn describe(
    context: Context,
    gathered: &Gathered,
    subjects: Vec<Subject>,
    lines: &[Judged],
    profiles: Profiles,
) -> Result<(Vec<Finding>, Vec<Usage>)> {
    context.recording.progress.begin("naming", 0);
    let finding_count = subjects.len();
    let findings =
        subjects.into_par_iter().zip(profiles.findings).map(|(subject, profile)| match subject {
            Subject::Lines(cause) => Draft::of_cause(context, &cause, profile),
            Subject::Remote(area, remote) => Draft::of_remote(context, gathered, area, *remote),
        });
    let lines = lines
        .par_iter()
        .zip(profiles.lines)
        .map(|(line, profile)| Draft::of_line(context, line, profile));
    let mut drafts: Vec<Draft> = findings.chain(lines).collect();

    let names = CodeNames::of(
        context,
        &gathered.instructions,
        drafts.iter().flat_map(|draft| draft.entries.instructions()),
    );
    let all_cycles = gathered.sums.retired(AccessKind::waits).total().cycles;
    drafts.par_iter_mut().for_each(|Draft { usage, entries, .. }| {
        usage.share = share(usage.cycles.unwrap_or(0), all_cycles);
        usage.accesses = entries.to_report(context, &names, all_cycles);
        usage.omitted_accesses = entries.omitted;
        usage.pids = std::mem::take(entries).pids.into_iter().collect();
    });
    home::infer(context, drafts.iter_mut().map(|draft| (&mut draft.usage, draft.location)))?;

    let lines = drafts.split_off(finding_count).into_iter().map(|draft| draft.usage).collect();
    let findings = drafts.into_iter().map(|Draft { usage, line_count, local_loads, .. }| Finding {
        what: advice::title(&usage, line_count),
        variable: None,
        type_name: None,
        line_count,
        advice: advice::advise(context, &usage, &local_loads),
        usage,
    });
    Ok((findings.collect(), lines))
}

impl Draft {
    fn new(
        context: Context,
        spot: Spot,
        verdict: Verdict,
        profile: Profile,
        routes: &Routes,
    ) -> Self {
        let routes = routes.to_report();
        let (mapping, mapping_offset) = place_of(context, spot);
        let usage = Usage {
            address: Address(spot.address),
            verdict,
            true_share: None,
            share: 0.0,
            cycles: Some(profile.sources.total().cycles),
            transfers: Some(profile.sources.transfers()),
            samples: routes.iter().map(|route| route.samples).sum(),
            pids: Vec::new(),
            mapping,
            mapping_offset,
            home_node: home::by_physical_address(&routes),
            home_node_inferred: false,
            user_nodes: BTreeSet::from_iter(routes.iter().filter_map(|route| route.user_node))
                .into_iter()
                .collect(),
            routes,
            sources: profile.sources.to_report(),
            over_time: profile.over_time,
            pair_interference: None,
            accesses: Vec::new(),
            omitted_accesses: 0,
        };
        let entries = Entries::of_lines(context, profile.rows);
        Self { usage, entries, location: None, line_count: 1, local_loads: Vec::new() }
    }

    fn of_line(context: Context, line: &Judged, profile: Profile) -> Self {
        let routes = profile.routes();
        let mut draft = Self::new(context, line.spot, line.verdict(), profile, &routes);
        draft.usage.true_share = true_share(line.true_weight, line.false_weight);
        draft.usage.pair_interference =
            line.has_pair_interference().then_some(Address(line.spot.address ^ context.pair_bit()));
        Self { location: Some(line.location()), ..draft }
    }

    fn of_cause(context: Context, cause: &Cause, profile: Profile) -> Self {
        let suspect = &cause.costliest;
        let mut draft = Self::of_line(context, &suspect.line, profile);
        draft.usage.true_share = true_share(cause.true_weight, cause.false_weight);
        let sites = [0, 1].map(|side| {
            (
                CodeKey::of(context, suspect.code[side]),
                Some(suspect.data[side].address % context.line_size),
            )
        });
        draft
            .entries
            .list
            .iter_mut()
            .for_each(|entry| entry.is_cause = sites.contains(&(entry.key, entry.offset)));
        draft.entries.keep(context.options.accesses_per_finding);
        Self {
            location: draft.location.filter(|_| cause.line_count == 1),
            line_count: cause.line_count,
            ..draft
        }
    }

    fn of_remote(context: Context, gathered: &Gathered, area: Area, remote: RemoteUse) -> Self {
        let (cycles, (_, spot)) = (remote.cycles(), remote.costliest.expect("an area has a line"));
        let profile = Profile { sources: remote.sources, ..Profile::default() };
        let mut draft = Self::new(context, spot, Verdict::RemoteMemory, profile, &remote.routes);
        draft.usage.cycles = Some(cycles);
        let nodes = context.recording.machine().nodes.iter();
        let local_loads = nodes
            .filter_map(|&node| Some((node, *gathered.local_dram.get(&(area, node))?)))
            .collect();
        Self {
            entries: Entries::of_remote(context, remote.code),
            line_count: remote.lines,
            local_loads,
            ..draft
        }
    }
}

fn true_share(true_weight: u64, false_weight: u64) -> Option<f64> {
    Some(true_weight + false_weight).filter(|&all| all > 0).map(|all| share(true_weight, all))
}

/// What to call the memory at an address, and the offset in it.
fn place_of(context: Context, spot: Spot) -> (Option<String>, Option<Address>) {
    if is_kernel(spot.address) {
        return (Some("kernel memory".into()), None);
    }
    let Some(mapping) = spot.mapping(context) else { return (None, None) };
    let path = printable(
        context.timeline.modules()[mapping.module.0 as usize].path.as_os_str().as_encoded_bytes(),
    );
    let in_mapping = spot.address - mapping.range.start;
    let (name, offset) = match path.as_str() {
        "[heap]" => ("heap".into(), in_mapping),
        "" | "//anon" => ("anonymous memory".into(), in_mapping),
        _ if path.starts_with("[stack") => ("stack".into(), in_mapping),
        _ => (path, in_mapping.wrapping_add(mapping.offset)),
    };
    (Some(name), Some(Address(offset)))
}
