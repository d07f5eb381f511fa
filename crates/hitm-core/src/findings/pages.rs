//! Deals all findings among pages once, so that no page reads what belongs to the others.

use std::cmp::Reverse;

use hashbrown::HashMap;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::Location;
use hitm_recording::{Error, Result};
use hitm_support::buckets::{Buckets, Paged};

use super::causes::PagedCauses;
use super::listing::Score;
use super::ranking::Candidates;
use crate::context::Context;
use crate::evidence::kept_access::KeptAccess;
use crate::verdicts::judged::CandidateLine;

pub(crate) struct Pages {
    /// How many findings they have in all.
    pub findings: u64,
    /// For each, the score of the last finding before it.
    pub earlier: Vec<Option<Score>>,
    causes: PagedCauses,
    candidates: Paged<CandidateLine>,
    accesses: Paged<KeptAccess>,
}

impl Pages {
    /// Nothing if one page has all findings.
    pub fn deal(
        context: Context,
        all: &Candidates,
        accesses: &Buckets<KeptAccess>,
    ) -> Result<Option<Self>> {
        let (mut scores, page_len) = (all.scores()?, context.options.findings);
        if scores.len() <= page_len {
            return Ok(None);
        }
        scores.sort_unstable_by_key(|&(score, _)| Reverse(score));
        let lasts = scores[..scores.len() - 1]
            .chunks_exact(page_len)
            .map(|page| Some(page[page_len - 1].0));
        let (findings, earlier) = (scores.len() as u64, [None].into_iter().chain(lasts).collect());
        let ranked = scores.into_iter().enumerate();
        let pages = HashMap::<_, _>::from_iter(
            ranked.filter_map(|(rank, (_, cause))| Some((cause?, rank / page_len))),
        );
        let pages_of_lines = |bucket| {
            let mut lines = HashMap::<Location, usize>::new();
            all.causes.lines(bucket, |line, cause| _ = lines.insert(line, pages[&cause]))?;
            Ok::<_, Error>(lines)
        };
        let candidates = Paged::deal(&all.candidates, BUCKETS, |bucket| {
            pages_of_lines(bucket)
                .map(|pages| move |it: &CandidateLine| pages.get(&it.line.location()).copied())
        })?;
        let accesses = Paged::deal(accesses, BUCKETS, |bucket| {
            pages_of_lines(bucket)
                .map(|pages| move |it: &KeptAccess| pages.get(&it.line(context)).copied())
        })?;
        let causes = all.causes.deal(|cause| pages[&cause])?;
        Ok(Some(Self { findings, earlier, causes, candidates, accesses }))
    }

    /// Leaves `candidates` only the causes of one page, and returns the accesses to their lines.
    pub fn open(&self, page: usize, candidates: &mut Candidates) -> Result<Buckets<KeptAccess>> {
        candidates.causes.open(&self.causes, page)?;
        candidates.candidates = self.candidates.open(page)?;
        Ok(self.accesses.open(page)?)
    }
}
