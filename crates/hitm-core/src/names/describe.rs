//! Names the lines and findings that are shown, and puts them into the report's terms.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_recording::timeline::{Location, Mapping, MappingCursor};
use hitm_recording::{Node, Result, is_kernel};
use hitm_support::text::wording::field_path;
use rayon::prelude::*;

use super::accesses::Entries;
use super::data_names::{Named, Namer};
use super::label::CodeNames;
use super::objects::Visits;
use super::picture::LineSamples;
use super::profile::{Profile, Profiles};
use super::{home, layout, reach, title};
use crate::advice::{Clues, Side, advise};
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::evidence::gathered::Gathered;
use crate::evidence::kept_access::ProcessAddress;
use crate::findings::causes::Cause;
use crate::findings::code_key::CodeKey;
use crate::findings::ranking::{ListedCause, Ranking, Subject};
use crate::findings::remote::{Area, RemoteUse};
use crate::report::{Address, Advice, Finding, Operation, Taker, Usage, Verdict};
use crate::verdicts::conflicts::LineConflicts;
use crate::verdicts::judged::Judged;

/// Rows of one field at different offsets merge once they are named, so more are named than kept.
const NAMED_PER_KEPT: usize = 8;
/// A field is in the title if it has one part in so many of the finding's cost.
const COSTLY_PART: u64 = 8;

/// A line or a finding on its way into the report.
struct Draft {
    usage: Usage,
    entries: Entries,
    cost: Cost,
    /// Its line, or its costliest line.
    data: ProcessAddress,
    /// Where it is, if it is one line.
    location: Option<Location>,
    line_count: u64,
    line: Option<Arc<LineSamples>>,
    cause: Option<Box<ListedCause>>,
    takers: Vec<Taker>,
    /// For remote memory: the loads that each node's own memory served.
    local_loads: Vec<(Node, u64)>,
}

pub(crate) fn describe(
    context: Context,
    gathered: &Gathered,
    namer: &mut Namer,
    mut ranking: Ranking,
    lines: &[Judged],
    profiles: Profiles,
    time: Cost,
) -> Result<(Vec<Finding>, Vec<Usage>)> {
    context.recording.progress.begin("naming", 0);
    let subjects = std::mem::take(&mut ranking.findings);
    let finding_count = subjects.len();
    let findings =
        subjects.into_par_iter().zip(profiles.findings).map(|(subject, profile)| match subject {
            Subject::Lines(cause) => Draft::of_cause(context, cause, profile),
            Subject::Remote(area, remote) => Draft::of_remote(context, gathered, area, *remote),
        });
    let listed = lines
        .par_iter()
        .zip(profiles.lines)
        .map(|(line, profile)| Draft::of_lines(context, &Cause::alone(*line), profile));
    let mut drafts: Vec<Draft> = findings.chain(listed).collect();
    for (line, finding) in profiles.line_findings {
        drafts[finding_count + line].usage.finding = Some(finding);
    }

    let mut sighted = reach::sighted_lines(&namer.sightings, &ranking, finding_count)?;
    sighted.extend(lines.iter().map(|line| vec![line.location()]));
    let with_lines = drafts.par_iter_mut().zip(sighted);
    let sightings = &*namer.sightings;
    with_lines.for_each(|(draft, lines)| draft.entries.add_sightings(context, sightings, &lines));
    name_data(context, namer, &mut drafts, finding_count);
    add_callers(context, namer, &mut drafts, finding_count);
    let names = CodeNames::of(context, drafts.iter().flat_map(|draft| draft.entries.code()));
    drafts.par_iter_mut().for_each(
        |Draft { usage, entries, line_count, cost, cause, takers, .. }| {
            usage.share = cost.share_of(time);
            entries.sort(*line_count == 1);
            usage.accesses =
                entries.to_report(context, &gathered.instructions, &names, time, *line_count == 1);
            if cause.is_some() {
                *takers = entries.takers(context, &names, time);
            }
            // The next finding's accesses can have their room.
            entries.list.iter_mut().for_each(|entry| entry.row.latencies = Default::default());
            usage.omitted_accesses = entries.omitted;
            usage.pids = std::mem::take(&mut entries.pids);
        },
    );
    home::infer(context, drafts.iter_mut().map(|draft| (&mut draft.usage, draft.location)))?;

    let lines = drafts
        .split_off(finding_count)
        .into_iter()
        .map(|draft| draft.into_line(context, namer))
        .collect();
    let drafts = drafts.into_iter().zip(ranking.drawn_lines(finding_count)?);
    let (mut findings, clues): (Vec<_>, Vec<_>) =
        drafts.map(|(draft, drawn)| draft.into_finding(context, namer, drawn)).unzip();
    advise(context, namer, &mut findings, &clues, &gathered.counted.totals().sources);
    Ok((findings, lines))
}

fn name_data(context: Context, namer: &mut Namer, drafts: &mut [Draft], finding_count: usize) {
    // The findings are named first, so that listing lines too never takes a name from them.
    let (findings, lines) = drafts.split_at_mut(finding_count);
    for (drafts, share_of_limit) in [(findings, 4), (lines, 2)] {
        let mut costs = HashMap::new();
        for entry in drafts
            .iter()
            .flat_map(|draft| &draft.entries.list)
            .filter(|entry| entry.offset.is_some())
        {
            entry
                .exact_code()
                .into_iter()
                .for_each(|at| *costs.entry(at).or_default() += entry.cost());
        }
        namer.allow(costs, share_of_limit);
        let entries = drafts.iter().flat_map(|draft| &draft.entries.list);
        namer.prepare(entries.filter_map(|entry| entry.exact_code().zip(entry.row.data())));
        for draft in drafts {
            draft.entries.name(context, namer);
            if draft.line_count > 1 {
                draft.entries.merge_fields();
            }
            if draft.cause.is_some() {
                draft.entries.keep(context.options.accesses_per_finding);
            }
        }
    }
}

fn add_callers(context: Context, namer: &mut Namer, drafts: &mut [Draft], finding_count: usize) {
    drafts.par_iter_mut().for_each(|draft| draft.entries.keep_commonest_ways(context));
    let (findings, lines) = drafts.split_at_mut(finding_count);
    findings.iter_mut().for_each(|draft| draft.entries.infer_ways(context, namer, None));
    for line in lines {
        let finding = line.usage.finding.map(|position| &findings[position].entries);
        line.entries.infer_ways(context, namer, finding);
    }
}

impl Draft {
    fn new(context: Context, data: ProcessAddress, verdict: Verdict, profile: Profile) -> Self {
        let routes = profile.routes.to_report();
        let (mapping, mapping_offset) = place_of(context, data);
        let usage = Usage {
            address: Address(data.address),
            finding: None,
            verdict,
            true_share: None,
            evidence: None,
            share: 0.0,
            cycles: context.measured(profile.sources.total().cycles),
            transfers: context.measured(profile.sources.transfers()),
            samples: routes.iter().map(|route| route.samples).sum(),
            pids: Vec::new(),
            mapping,
            mapping_offset,
            home_node: home::by_physical_address(&routes),
            home_node_inferred: false,
            user_nodes: BTreeSet::from_iter(routes.iter().filter_map(|route| route.user_node))
                .into_iter()
                .collect(),
            routes: context.measured(routes).unwrap_or_default(),
            sources: context.measured(profile.sources.to_report()).unwrap_or_default(),
            over_time: context.measured(profile.over_time).unwrap_or_default(),
            pair_interference: None,
            layout: Vec::new(),
            objects: Vec::new(),
            picture: None,
            accesses: Vec::new(),
            omitted_accesses: 0,
        };
        let entries = Entries::of_lines(profile.rows, profile.pids.to_vec(), profile.omitted);
        Self {
            usage,
            entries,
            cost: Cost(0),
            data,
            location: None,
            line_count: 1,
            line: profile.line,
            cause: None,
            takers: Vec::new(),
            local_loads: Vec::new(),
        }
    }

    fn of_lines(context: Context, sums: &Cause, profile: Profile) -> Self {
        let line = &sums.costliest;
        let mut draft = Self::new(context, line.data, sums.verdict(), profile);
        draft.usage.true_share = sums.true_share();
        draft.usage.evidence = line.support(sums.conflicts, sums.estimated);
        draft.usage.pair_interference =
            line.has_pair_interference().then_some(Address(line.data.address ^ context.pair_bit()));
        draft.entries.charge_stores(sums.estimated);
        let (line_count, cost) = (sums.line_count, sums.cost);
        Self { location: (line_count == 1).then(|| line.location()), line_count, cost, ..draft }
    }

    fn of_cause(context: Context, cause: Box<ListedCause>, profile: Profile) -> Self {
        let candidate = &cause.costliest;
        let mut draft = Self::of_lines(context, &cause.sums, profile);
        let sites = [0, 1].map(|side| {
            (
                CodeKey::of(&mut MappingCursor::new(context.timeline), candidate.code[side]),
                Some(candidate.data[side].address % context.line_size),
            )
        });
        draft
            .entries
            .list
            .iter_mut()
            .for_each(|entry| entry.is_side = sites.map(|site| site == (entry.key, entry.offset)));
        draft.entries.keep(NAMED_PER_KEPT * context.options.accesses_per_finding);
        Self { cause: Some(cause), ..draft }
    }

    fn of_remote(context: Context, gathered: &Gathered, area: Area, remote: RemoteUse) -> Self {
        let (_, data) = remote.costliest.expect("an area has a line");
        let profile = Profile::of_remote(remote.sources_and_routes());
        let draft = Self::new(context, data, Verdict::RemoteMemory, profile);
        let nodes = context.recording.machine().nodes.iter();
        let local_loads = nodes
            .filter_map(|&node| Some((node, *gathered.memory_loads.get(&(area, Some(node)))?)))
            .collect();
        Self {
            entries: Entries::of_remote(&remote),
            cost: remote.cost,
            line_count: remote.lines,
            local_loads,
            ..draft
        }
    }

    /// `pair` are further named accesses to its line.
    fn add_layout(&mut self, context: Context, namer: &mut Namer, pair: &[Named]) {
        self.add_objects(context, namer, pair);
        let is_one_line = self.line_count == 1;
        let own = self
            .entries
            .list
            .iter()
            .filter(|entry| is_one_line && !entry.is_other_tenant)
            .filter_map(|entry| entry.named.as_ref());
        let users = self.entries.list.iter().zip(&self.usage.accesses);
        let Some(line) = &self.line else { return };
        let siblings = if is_one_line { Vec::new() } else { line.siblings(namer, pair) };
        let placed = layout::of_line(context, namer, self.data, own.chain(pair).chain(&siblings));
        self.usage.layout = placed.uses(line, users.clone(), is_one_line);
        self.usage.picture = Some(line.picture(context, placed.extents, users));
    }

    fn add_objects(&mut self, context: Context, namer: &mut Namer, pair: &[Named]) {
        let (line, size) = (self.data, context.line_size);
        let rows = self.entries.list.iter().filter_map(|it| it.row.visits().zip(it.named.as_ref()));
        let own = rows.filter(|(Visits { data, .. }, _)| {
            (data.space, data.address / size) == (line.space, line.address / size)
        });
        let sides = pair.iter().filter(|_| self.line_count > 1).map(|named| {
            (Visits::at(ProcessAddress { address: line.address + named.offset, ..line }), named)
        });
        self.usage.objects = namer.objects_on_line(line, &Vec::from_iter(own.chain(sides)));
        if !self.usage.objects.is_empty()
            && line.mapping(context).is_some_and(Mapping::is_anonymous)
        {
            self.usage.mapping = Some("heap".into());
        }
    }

    fn into_line(mut self, context: Context, namer: &mut Namer) -> Usage {
        self.add_layout(context, namer, &[]);
        self.usage
    }

    /// The two accesses that explain its costliest line.
    fn sides(&self, context: Context, namer: &mut Namer) -> Option<[Side; 2]> {
        let [first, second] = self.cause.as_ref()?.costliest.name(context, namer);
        let is_gone =
            |number| self.entries.list.iter().any(|it| it.is_side[number] && it.is_other_tenant);
        let is_gone = [0, 1].map(is_gone);
        let side = |number: usize, named: Named| {
            let (entry, access) = self
                .entries
                .list
                .iter()
                .zip(&self.usage.accesses)
                .find(|(entry, _)| entry.is_side[number])?;
            // On a single line, the entry was named with the help of all its neighbours.
            let named = entry
                .named
                .clone()
                .filter(|_| self.line_count == 1 || named.name.is_none() || is_gone.contains(&true))
                .unwrap_or(named);
            Some(Side {
                named,
                writes: access.operation != Operation::Read,
                is_lock: access.is_lock || self.cause.as_ref()?.costliest.is_lock[number] != 0,
                function: access.function_name().into(),
            })
        };
        // What had the memory at another time explains nothing.
        let [first, second] = match is_gone {
            [false, true] => [(0, first.clone()), (0, first)],
            [true, false] => [(1, second.clone()), (1, second)],
            _ => [(0, first), (1, second)],
        };
        Some([side(first.0, first.1)?, side(second.0, second.1)?])
    }

    /// Its advice is given last, for all findings together.
    fn into_finding<'a>(
        mut self,
        context: Context,
        namer: &mut Namer,
        drawn: Vec<(Location, &'a LineConflicts)>,
    ) -> (Finding, Clues<'a>) {
        let sides = self.sides(context, namer);
        let side_list = sides.as_ref().map_or(&[][..], |sides| sides);
        if self.cause.is_some() {
            self.add_layout(
                context,
                namer,
                &Vec::from_iter(side_list.iter().map(|side| side.named.clone())),
            );
        }
        let names = || side_list.iter().filter_map(Side::name);
        let variable = self.cause.as_ref().and_then(|cause| cause.variable.clone());
        let typed = names().find(|name| name.type_name.is_some());
        let fields = BTreeSet::from_iter(names().map(|name| {
            let is_of_type = name.type_name.is_some()
                && name.type_name == typed.and_then(|typed| typed.type_name.clone());
            let owner =
                name.type_name.as_deref().or(name.variable_or_holder()).filter(|_| !is_of_type);
            field_path(owner, name.field_pattern.as_deref())
        }));
        let declared = typed.or(names().next()).and_then(|name| name.declared.as_ref());
        let subject = title::Subject {
            sides: side_list,
            costly: self.entries.costly_names(Cost(self.cost.0 / COSTLY_PART)),
            variable: variable.as_deref(),
            line_count: self.line_count,
        };
        let finding = Finding {
            what: subject.title(&self.usage),
            takers: self.takers,
            variable,
            type_name: typed.and_then(|name| name.type_name.clone()),
            fields: fields.into_iter().filter(|field| !field.is_empty()).collect(),
            declared: declared.map(|place| format!("{}:{}", place.file, place.line)),
            inferred: names().any(|name| name.inferred),
            line_count: self.line_count,
            advice: Advice::Leave { gain: 0.0 },
            fix: None,
            usage: self.usage,
        };
        (finding, Clues { line: self.data, sides, drawn, local_loads: self.local_loads })
    }
}

/// What to call the memory at an address, and the offset in it.
fn place_of(context: Context, data: ProcessAddress) -> (Option<String>, Option<Address>) {
    if is_kernel(data.address) {
        return (Some("kernel memory".into()), None);
    }
    let Some(mapping) = data.mapping(context) else { return (None, None) };
    let path = context.timeline.module(mapping.module).name();
    let in_mapping = data.address - mapping.range.start;
    let (name, offset) = match path.as_str() {
        "[heap]" => ("heap".into(), in_mapping),
        "" | "//anon" if context.timeline.is_in_heap(data.space, data.address, data.time) => {
            ("heap".into(), in_mapping)
        }
        "" | "//anon" => ("anonymous memory".into(), in_mapping),
        _ if path.starts_with("[stack") => ("stack".into(), in_mapping),
        _ => (path, in_mapping.wrapping_add(mapping.offset)),
    };
    (Some(name), Some(Address(offset)))
}
