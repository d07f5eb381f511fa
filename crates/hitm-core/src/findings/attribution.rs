//! Finds the fields or instructions behind each candidate line, and pools their evidence.

use std::iter::zip;

use hitm_recording::Result;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::MappingCursor;
use hitm_support::buckets::{BucketWriter, Buckets};
use hitm_support::budget;
use hitm_support::parallel::share_tasks;
use hitm_support::tables::shared_sums::Adder;

use super::cause_key::{Attributed, Keyer, NameNumbers, Names};
use super::pool::{self, Pool, PoolSums, Pooled};
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::names::data_names::Namer;
use crate::verdicts::judged::CandidateLine;

pub(crate) const PARTS: usize = 16;
/// One thread names this many lines before all start on those whose names follow from theirs.
const FIRST_LINES: usize = 1 << 14;

pub(crate) struct Attribution {
    /// In [`PARTS`], to share among threads.
    pub attributed: Buckets<Attributed>,
    pub pool: Pool,
    /// The names of the variables that they refer to.
    pub variables: Vec<String>,
}

/// One thread's way into the results.
struct Worker<'a> {
    keyer: Keyer<'a>,
    attributed: &'a Buckets<Attributed>,
    writer: BucketWriter<Attributed>,
    sums: Adder<'a, u64, Pooled>,
}

impl Worker<'_> {
    fn add(&mut self, candidate: &CandidateLine, names: Names) {
        let candidate = self.keyer.key(candidate, names);
        pool::add(&mut self.sums, &candidate);
        self.attributed.push(&mut self.writer, candidate.line.bucket() % PARTS, candidate);
    }

    fn name(&mut self, names: &mut NameNumbers, candidates: &[CandidateLine]) {
        for candidate in candidates {
            let known = self.keyer.names(candidate, &names.known);
            self.add(
                candidate,
                known.unwrap_or_else(|it| names.ask(self.keyer.context, candidate, it)),
            );
        }
    }
}

/// `time` is that of all sampled accesses.
pub(crate) fn attribute<'a>(
    context: Context<'a>,
    namer: &mut Namer<'a>,
    candidates: &Buckets<CandidateLine>,
    time: Cost,
) -> Result<Attribution> {
    let (attributed, sums) = (Buckets::new(budget::SHORT_LIST), PoolSums::new());
    let new_worker = || Worker {
        keyer: Keyer::new(context),
        attributed: &attributed,
        writer: BucketWriter::default(),
        sums: sums.adder(),
    };
    let (mut done, mut lines) = (0, Vec::new());
    while done < BUCKETS && lines.len() < FIRST_LINES {
        candidates.read(done, |block| lines.extend_from_slice(block))?;
        done += 1;
    }
    let mut cursor = MappingCursor::new(context.timeline);
    let sides = lines.iter().flat_map(|it| zip(it.exact_code(&mut cursor), it.data));
    namer.prepare(sides.filter_map(|(code, data)| Some((code?, data))));
    let (mut names, mut first) = (NameNumbers::new(namer), new_worker());
    first.name(&mut names, &{ lines });

    let (unknown, known) = (Buckets::new(budget::SHORT_LIST), &names.known);
    let new_worker = || (new_worker(), BucketWriter::default());
    let workers = share_tasks(BUCKETS - done, new_worker, |(worker, writer), task| {
        candidates.read(done + task, |block| {
            for candidate in block {
                match worker.keyer.names(candidate, known) {
                    Ok(names) => worker.add(candidate, names),
                    Err(_) => unknown.push(writer, 0, *candidate),
                }
            }
        })
    })?;
    for (worker, writer) in workers {
        attributed.finish(worker.writer)?;
        unknown.finish(writer)?;
    }
    unknown.read(0, |block| first.name(&mut names, block))?;
    attributed.finish({ first }.writer)?;
    let pool = Pool::new(sums, time, context.recording.sampling().period);
    Ok(Attribution { attributed, pool, variables: names.variables.into_values() })
}
