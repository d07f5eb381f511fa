//! From a recording to a [`Report`].
//!
//! 1. [`gather`] sums all samples, and keeps those on lines that saw a transfer.
//! 2. [`judge`] gives each such line its verdict.
//! 3. [`causes`] groups the lines into findings and ranks them.
//! 4. [`profile`] goes over the kept samples again, for the lines and findings that are shown.
//! 5. [`describe`] names them.
//!
//! For timer samples, [`stalls`] takes the place of the first step.

mod accesses;
mod advice;
mod callers;
mod cause_key;
mod causes;
pub(crate) mod caveats;

mod code_key;
mod contest;
mod data_names;
mod describe;
mod gather;
mod grouping;
mod home;
mod images;
mod instructions;
mod judge;
mod layout;
mod numbering;
mod outline;
mod profile;
mod remote;
mod separation;
mod shared_sums;
mod sharing;
mod stalls;
mod sums;
pub(crate) mod tally;
mod title;
mod touch;
mod unnamed;

use crate::report::{Evidence, Overview, Report, SCHEMA};
use crate::symbols::{SymbolPaths, Symbols};
use crate::timer::Timer;
use crate::{Recording, Result, Timeline};

/// How much to put in a report, and where to find names.
#[derive(Clone, Debug)]
pub struct ReportOptions {
    /// The most lines to list.
    pub lines: usize,
    /// The most findings to list. Up to half are kept for contention, whatever else costs more.
    pub findings: usize,
    /// The most accesses to list for a finding.
    pub accesses_per_finding: usize,
    /// Where binaries and debug files are.
    pub symbols: SymbolPaths,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            lines: 100,
            findings: 100,
            accesses_per_finding: 32,
            symbols: SymbolPaths::default(),
        }
    }
}

/// What every stage needs.
#[derive(Clone, Copy)]
struct Context<'a> {
    recording: &'a Recording,
    timeline: &'a Timeline,
    symbols: &'a Symbols,
    options: &'a ReportOptions,
    line_size: u64,
}

impl Context<'_> {
    /// Some cores fetch 64-byte lines in aligned pairs. This is the address bit that tells a
    /// pair's lines apart, or 0 if lines have another size.
    fn pair_bit(self) -> u64 {
        self.line_size & 64
    }

    /// Past this many bytes, kept samples go to a temporary file. `taken` are held beside them.
    fn touch_budget(self, taken: usize) -> usize {
        const LEAST: usize = 16 << 20;
        const ALL: usize = 128 << 20;
        /// Its open blocks and tables, and what the allocator holds for it.
        const WORKER: usize = 7 << 20;
        let taken =
            taken + WORKER * rayon::current_num_threads() + self.timeline.approximate_size();
        ALL.saturating_sub(taken).max(LEAST)
    }
}

impl Recording {
    /// Finds the contended lines, on all threads of the current rayon pool.
    ///
    /// The result is the same for any number of threads.
    pub fn report(&self, options: &ReportOptions) -> Result<Report> {
        let symbols = self.timeline.symbols(&options.symbols);
        let line_size = self.line_size().bytes();
        let context = Context {
            recording: self,
            timeline: &self.timeline,
            symbols: &symbols,
            options,
            line_size,
        };

        let (gathered, census) = match Timer::survey(self, &symbols)? {
            Some(timer) => stalls::gather(context, timer).map(|(it, census)| (it, Some(census)))?,
            None => (gather::gather(context)?, None),
        };
        if census.as_ref().is_none_or(|census| census.samples == 0) {
            caveats::require_memory_samples(self, &gathered)?;
        }
        let judged = judge::judge(context, &gathered)?;
        let mut totals = gathered.sums.totals(judged.line_counts());
        let mut namer = data_names::Namer::new(context, &gathered.instructions);
        namer.allow(judged.code_costs.into_sums(), 4);
        let (ranking, profiles) = rayon::in_place_scope(|scope| -> Result<_> {
            // Reading a symbol table takes one thread, so the likeliest is read beside other work.
            let likeliest = judged.costliest_code.and_then(|code| code.module_address(context));
            scope.spawn(move |_| _ = likeliest.map(|at| context.symbols.symbol(at)));

            let ranking = causes::rank(context, &mut namer, judged.suspects, judged.remote)?;
            let profiles = profile::profile(context, &gathered, &judged.top_lines, &ranking)?;
            Ok((ranking, profiles))
        })?;
        totals.findings = ranking.count;
        let (findings, lines) = describe::describe(
            context,
            &gathered,
            &mut namer,
            ranking,
            &judged.top_lines,
            profiles,
        )?;

        let (outcome, summary, better_recording) =
            caveats::conclude(self, &gathered, &totals, &findings);
        let (warnings, notes) = caveats::list(
            context,
            &gathered,
            &totals,
            findings.iter().map(|finding| &finding.usage).chain(&lines),
        );
        let recording = Overview {
            hostname: self.machine.hostname.clone(),
            processor: self.processor(),
            cpus: self.machine.cpus_online,
            nodes: self.machine.nodes.clone(),
            line_size,
            seconds: gathered.sums.span.seconds(),
            sampling: self.sampling(),
            losses: self.losses.clone(),
            timer: None,
        };
        let evidence = Evidence::Hardware;
        let mut report = Report {
            schema: SCHEMA,
            evidence,
            outcome,
            summary,
            better_recording,
            recording,
            warnings,
            notes,
            totals,
            unnamed: unnamed::sum(context, &findings),
            findings,
            lines,
        };
        if let Some(census) = census {
            stalls::restate(context, &census, &mut report);
        }
        Ok(report)
    }
}
