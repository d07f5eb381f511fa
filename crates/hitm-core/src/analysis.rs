//! From a recording to a [`Report`].
//!
//! Each stage is a folder: `evidence`, `verdicts`, `findings`, `names`, `advice` and `outcome`.

use std::sync::Arc;

use hitm_recording::timer::Timer;
use hitm_recording::{Error, Recording, Result, no_memory_samples};
use hitm_support::buckets::Buckets;

use crate::context::Context;
use crate::evidence::gathered::{Counted, Gathered};
use crate::evidence::hardware::gather;
use crate::evidence::kept_access::KeptAccess;
use crate::evidence::timer;
use crate::findings::listing::Listing;
use crate::findings::pages::Pages;
use crate::findings::ranking::Candidates;
use crate::findings::{attribution, causes};
use crate::names::data_names::Namer;
use crate::names::sightings::Sightings;
use crate::names::{describe, summing, unnamed};
use crate::options::ReportOptions;
use crate::outcome::caveats;
use crate::outcome::hardware::Facts;
use crate::report::{CostMeasure, Evidence, Overview, Report, SCHEMA};
use crate::verdicts::judge;
use crate::verdicts::line_list::LineList;
use crate::verdicts::locks::Locks;

pub(crate) fn analyse<T, E: From<Error>>(
    recording: &Recording,
    options: &ReportOptions,
    list: impl FnOnce(&mut Analysis) -> Result<T, E>,
) -> Result<T, E> {
    let symbols = &recording.timeline().symbols(&options.symbols);
    let line_size = recording.line_size().bytes();
    let timer = Timer::survey(recording, symbols)?;
    let evidence = if timer.is_some() { Evidence::Timer } else { Evidence::Hardware };
    let timeline = recording.timeline();
    let context = Context { recording, timeline, symbols, options, line_size, evidence };
    let gathered = match timer {
        Some(samples) => timer::gather(context, samples)?,
        None => gather::gather(context)?,
    };
    if gathered.counted.totals().samples == 0 {
        return Err(no_memory_samples(recording, gathered.all_samples, &gathered.faults).into());
    }
    list(&mut Analysis::new(context, &gathered)?)
}

/// A recording whose lines are judged and grouped, and from which reports can be drawn.
pub(crate) struct Analysis<'a> {
    context: Context<'a>,
    gathered: &'a Gathered<'a>,
    namer: Namer<'a>,
    lines: LineList,
    candidates: Candidates,
}

impl<'a> Analysis<'a> {
    fn new(context: Context<'a>, gathered: &'a Gathered<'a>) -> Result<Self> {
        let mut namer = Namer::new(context, &gathered.instructions);
        let (judged, causes) = rayon::in_place_scope(|scope| {
            // Reading a symbol table takes one thread, so the likeliest is read beside other work.
            let likeliest = move || gathered.survey.likeliest_code(context);
            scope.spawn(move |_| _ = likeliest().map(|at| context.symbols.symbol(at)));
            let locks = Locks::find(context, &gathered.survey, &mut namer);
            let mut judged = judge::judge(context, gathered, &locks)?;
            namer.allow(judged.code_costs.sums().map(|(at, cost)| (at, cost.0)), 4);
            let listed = || judged.lines.listed();
            namer.sightings =
                Arc::new(Sightings::collect(context, gathered, listed, &judged.candidates)?);
            let candidates =
                attribution::attribute(context, &mut namer, &judged.candidates, gathered.time)?;
            let causes = causes::Causes::find(context, candidates, &mut judged.lines)?;
            Ok::<_, Error>((judged, causes))
        })?;
        let candidates = Candidates {
            causes,
            candidates: judged.candidates,
            remote: judged.remote,
            drawn: judged.drawn.into_lines(),
        };
        Ok(Self { context, gathered, namer, lines: judged.lines, candidates })
    }

    pub fn report(&mut self, listing: Listing) -> Result<Report> {
        self.report_of(listing, &self.gathered.accesses, None)
    }

    /// Visits a report of each page of findings. No other can be drawn afterwards.
    pub fn pages<E: From<Error>>(
        &mut self,
        mut visit: impl FnMut(Report) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(pages) = Pages::deal(self.context, &self.candidates, &self.gathered.accesses)?
        else {
            return visit(self.report(Listing::Page(None))?);
        };
        pages.earlier.iter().enumerate().try_for_each(|(page, &earlier)| {
            let accesses = pages.open(page, &mut self.candidates)?;
            visit(self.report_of(Listing::Page(earlier), &accesses, Some(pages.findings))?)
        })
    }

    /// `findings` is how many there are, if the candidates are only some of them.
    fn report_of(
        &mut self,
        listing: Listing,
        accesses: &Buckets<KeptAccess>,
        findings: Option<u64>,
    ) -> Result<Report> {
        let Self { context, gathered, .. } = *self;
        let (ranking, listed) = (self.candidates.rank(context, listing)?, self.lines.listed());
        let mut totals = gathered.counted.totals();
        (totals.lines, totals.findings) = (self.lines.counts(), findings.unwrap_or(ranking.count));
        let time = gathered.time + self.lines.uncounted;
        let profiles = summing::profile(context, gathered, accesses, &listed, &ranking)?;
        let (findings, lines) = describe::describe(
            context,
            gathered,
            &mut self.namer,
            ranking,
            &listed,
            profiles,
            time,
        )?;

        let conclusion = match &gathered.counted {
            Counted::Memory(sums) => {
                let (recording, totals) = (context.recording, &totals);
                Facts {
                    recording,
                    sums,
                    totals,
                    lines: &self.lines,
                    time,
                    refetched: gathered.survey.refetched,
                }
                .conclude(&findings)
            }
            Counted::Timer(census) => census.conclude(&totals, &findings),
        };
        let shown = findings.iter().map(|finding| &finding.usage).chain(&lines);
        let (warnings, notes) = caveats::list(context, gathered, &totals, shown);
        Ok(Report {
            schema: SCHEMA,
            evidence: context.evidence,
            cost: CostMeasure::TimeLost,
            outcome: conclusion.outcome,
            blind_spot: conclusion.blind_spot,
            summary: conclusion.summary,
            better_recording: conclusion.better_recording.map(String::from),
            recording: self.overview(),
            warnings,
            notes,
            totals,
            unnamed: unnamed::sum(context, &findings),
            findings,
            lines,
        })
    }

    fn overview(&self) -> Overview {
        let Context { recording, line_size, .. } = self.context;
        Overview {
            hostname: recording.machine().hostname.clone(),
            processor: recording.processor(),
            cpus: recording.machine().cpus_online,
            nodes: recording.machine().nodes.clone(),
            line_size,
            seconds: self.gathered.span.seconds(),
            sampling: recording.sampling(),
            losses: recording.losses.clone(),
            cut_short: recording.damage.is_cut_short(),
            filter: recording.selection.as_ref().map(|selection| selection.filter.to_string()),
            timer: match &self.gathered.counted {
                Counted::Timer(census) => Some(census.to_report()),
                Counted::Memory(_) => None,
            },
        }
    }
}
