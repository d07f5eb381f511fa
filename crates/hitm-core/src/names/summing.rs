//! The pass over the kept accesses that makes the profiles of what is shown.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::{Location, MappingCursor};
use hitm_recording::{Error, Result};
use hitm_support::buckets::Buckets;
use hitm_support::budget::per_thread;
use hitm_support::parallel::share_tasks;
use rayon::prelude::*;

use super::crowding::{self, Chosen, MOST_ROWS};
use super::profile::{Profile, Profiles, RowKey, TIME_SLICES};
use crate::context::Context;
use crate::evidence::gathered::Gathered;
use crate::evidence::kept_access::KeptAccess;
use crate::findings::ranking::{Ranking, Subject};
use crate::verdicts::judged::Judged;

/// The workers together hold about so many samples of findings, before they add them to the sums.
const MOST_HELD_SAMPLES: usize = 1 << 20;

/// What gets a profile. The findings are numbered first, and then the lines.
pub(super) struct Shown<'a> {
    pub context: Context<'a>,
    pub ranking: &'a Ranking<'a>,
    accesses: &'a Buckets<KeptAccess>,
    /// The listed lines, and then the costliest of each finding.
    lines: Vec<Judged>,
    /// The number of each finding's costliest line.
    pub pictured: Vec<Option<usize>>,
    lines_by_bucket: Vec<Vec<usize>>,
}

/// The profiles that one line's accesses belong in.
#[derive(Clone, Copy, Default)]
pub(super) struct Owners {
    pub finding: Option<usize>,
    pub line: Option<usize>,
}

impl<'a> Shown<'a> {
    fn new(
        context: Context<'a>,
        accesses: &'a Buckets<KeptAccess>,
        listed: &[Judged],
        ranking: &'a Ranking,
    ) -> Self {
        let (mut lines, first) = (listed.to_vec(), ranking.findings.len());
        let mut numbers: HashMap<_, _> = listed.iter().map(Judged::location).zip(first..).collect();
        let pictured = Vec::from_iter(ranking.findings.iter().map(|subject| {
            let Subject::Lines(cause) = subject else { return None };
            let line = cause.sums.costliest;
            Some(*numbers.entry(line.location()).or_insert_with(|| {
                lines.push(line);
                first + lines.len() - 1
            }))
        }));
        let mut lines_by_bucket = vec![Vec::new(); BUCKETS];
        lines.iter().enumerate().for_each(|(at, line)| lines_by_bucket[line.bucket()].push(at));
        Self { context, ranking, accesses, lines, pictured, lines_by_bucket }
    }

    /// How many profiles there are.
    pub fn len(&self) -> usize {
        self.ranking.findings.len() + self.lines.len()
    }

    /// Gives `read` each bucket that has lines with a profile, on all threads. Returns their states.
    pub fn share<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        read: impl Fn(&mut S, &ShownInBucket) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let (progress, order) =
            (&self.context.recording.progress, self.accesses.largest_first(BUCKETS));
        progress.begin("summing findings", BUCKETS as u64);
        share_tasks(BUCKETS, new_state, |state, task| {
            let (bucket, mut owners) = (order[task], HashMap::<_, Owners>::new());
            self.ranking.listed_lines(bucket, |line, finding| {
                owners.entry(line).or_default().finding = Some(finding)
            })?;
            for &line in &self.lines_by_bucket[bucket] {
                owners.entry(self.lines[line].location()).or_default().line =
                    Some(self.ranking.findings.len() + line);
            }
            progress.advance(1);
            if owners.is_empty() {
                Ok(())
            } else {
                read(state, &ShownInBucket { shown: self, bucket, owners })
            }
        })
    }
}

/// The lines of one bucket that have a profile.
pub(super) struct ShownInBucket<'a> {
    shown: &'a Shown<'a>,
    bucket: usize,
    owners: HashMap<Location, Owners>,
}

impl ShownInBucket<'_> {
    /// Visits their accesses, until `visit` returns false.
    #[inline]
    pub fn read(&self, mut visit: impl FnMut(&KeptAccess, RowKey, Owners) -> bool) -> Result<()> {
        let context = self.shown.context;
        let mut cursor = MappingCursor::new(context.timeline);
        let visit_all = |accesses: &[KeptAccess]| {
            accesses.iter().all(|access| {
                let owners = self.owners.get(&access.line(context));
                owners.is_none_or(|&owners| {
                    visit(
                        access,
                        RowKey::of(context, &mut cursor, access.code(), access.address),
                        owners,
                    )
                })
            })
        };
        Ok(self.shown.accesses.read_while(self.bucket, visit_all).map(drop)?)
    }
}

/// The profiles so far.
struct Sums<'a> {
    shown: &'a Shown<'a>,
    gathered: &'a Gathered<'a>,
    /// The rows to keep, unless that is all of them.
    chosen: Option<&'a [Chosen]>,
    profiles: Vec<Mutex<Profile>>,
    /// How many rows they have.
    rows: AtomicUsize,
    line_findings: Mutex<Vec<(usize, usize)>>,
}

/// One worker's part of some profiles.
struct Held {
    /// By number. A worker meets only some of them.
    profiles: Vec<Option<Box<Profile>>>,
    numbers: Vec<usize>,
    rows: usize,
    samples: usize,
}

impl Held {
    #[inline]
    fn profile(&mut self, number: usize) -> &mut Profile {
        self.profiles[number].get_or_insert_with(|| {
            self.numbers.push(number);
            Box::default()
        })
    }
}

impl<'a> Sums<'a> {
    /// Nothing if all rows are to be kept, and they are too many.
    fn of(
        shown: &'a Shown,
        gathered: &'a Gathered,
        chosen: Option<&'a [Chosen]>,
    ) -> Result<Option<Self>> {
        let profiles = (0..shown.len()).map(|_| Mutex::default()).collect();
        let (rows, line_findings) = Default::default();
        let sums = Self { shown, gathered, chosen, profiles, rows, line_findings };
        let new_held =
            || Held { profiles: vec![None; shown.len()], numbers: Vec::new(), rows: 0, samples: 0 };
        let workers = shown.share(new_held, |held, bucket| sums.add_bucket(held, bucket))?;
        workers.into_par_iter().for_each(|mut held| sums.take(&mut held));
        Ok(Some(sums).filter(|sums| !sums.is_crowded()))
    }

    fn is_crowded(&self) -> bool {
        self.chosen.is_none() && self.rows.load(Relaxed) > MOST_ROWS
    }

    fn add_bucket(&self, held: &mut Held, bucket: &ShownInBucket) -> Result<(), Error> {
        if self.is_crowded() {
            return Ok(());
        }
        let (context, slice_of) = (self.shown.context, self.gathered.span.slicer(TIME_SLICES));
        let (most_rows, most_samples) = (per_thread(MOST_ROWS), per_thread(MOST_HELD_SAMPLES));
        bucket.read(|access, key, Owners { finding, line }| {
            // A line is summed once, and added to its finding at the end.
            let (number, slice) =
                (line.or(finding).expect("it has an owner"), slice_of(access.time));
            let profile = held.profile(number);
            profile.add(context, access, slice, line.is_some());
            match self.chosen {
                None => held.rows += usize::from(profile.add_to_row(key, access)),
                Some(chosen) => {
                    for number in line.into_iter().chain(finding) {
                        let profile = held.profile(number);
                        if chosen[number].keys.contains(&key) {
                            held.rows += usize::from(profile.add_to_row(key, access));
                        } else if line == Some(number) {
                            profile.unlisted.add(context, self.gathered, key, access);
                        }
                    }
                }
            }
            held.samples += usize::from(line.is_none());
            if held.rows > most_rows || held.samples > most_samples {
                self.take(held);
                return !self.is_crowded();
            }
            true
        })?;
        // No other bucket has more of its lines.
        for &Owners { finding, line } in bucket.owners.values() {
            let Some(line) = line else { continue };
            self.take_profile(line, held);
            self.profiles[line]
                .lock()
                .expect("no holder panics")
                .finish_line(context, self.gathered);
            self.line_findings
                .lock()
                .expect("no holder panics")
                .extend(finding.map(|it| (line, it)));
        }
        Ok(())
    }

    #[inline(never)]
    fn take(&self, held: &mut Held) {
        std::mem::take(&mut held.numbers).into_iter().for_each(|it| self.take_profile(it, held));
        held.samples = 0;
    }

    fn take_profile(&self, number: usize, held: &mut Held) {
        let Some(part) = held.profiles[number].take() else { return };
        let sum = &mut *self.profiles[number].lock().expect("no holder panics");
        let before = sum.rows.len();
        held.rows -= part.rows.len();
        *sum += *part;
        self.rows.fetch_add(sum.rows.len() - before, Relaxed);
    }

    fn into_profiles(self, listed: usize) -> Profiles {
        let Self { shown, chosen, profiles, line_findings, .. } = self;
        let mut findings = Vec::from_iter(
            profiles.into_iter().map(|it| it.into_inner().expect("no holder panics")),
        );
        for (profile, chosen) in findings.iter_mut().zip(chosen.into_iter().flatten()) {
            profile.omitted = chosen.omitted;
        }
        let first_line = shown.ranking.findings.len();
        let mut lines = findings.split_off(first_line);
        let mut line_findings = line_findings.into_inner().expect("no holder panics");
        line_findings.iter_mut().for_each(|(line, _)| *line -= first_line);
        line_findings.sort_unstable_by_key(|&(_, finding)| finding);
        findings.par_iter_mut().zip(&shown.pictured).enumerate().for_each(
            |(position, (finding, pictured))| {
                let own = &line_findings[line_findings.partition_point(|it| it.1 < position)..];
                let own = own.iter().take_while(|it| it.1 == position);
                own.for_each(|&(line, _)| finding.add_line(&lines[line], chosen.is_none()));
                finding.line = pictured.and_then(|line| lines[line - first_line].line.clone());
            },
        );
        lines.truncate(listed);
        line_findings.retain(|&(line, _)| line < listed);
        Profiles { findings, lines, line_findings }
    }
}

pub(crate) fn profile(
    context: Context,
    gathered: &Gathered,
    accesses: &Buckets<KeptAccess>,
    lines: &[Judged],
    ranking: &Ranking,
) -> Result<Profiles> {
    let shown = &Shown::new(context, accesses, lines, ranking);
    if let Some(sums) = Sums::of(shown, gathered, None)? {
        return Ok(sums.into_profiles(lines.len()));
    }
    let chosen = crowding::choose(shown)?;
    let sums = Sums::of(shown, gathered, Some(&chosen))?.expect("chosen rows are never too many");
    Ok(sums.into_profiles(lines.len()))
}
