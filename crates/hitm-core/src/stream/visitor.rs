//! What a pass does with each sample.

use super::Sample;
use crate::Timeline;
use crate::filter::Selection;

/// Work in two steps, so that the loop over all samples can do without unpredictable branches.
pub(super) trait Visitor {
    /// Sees every sample, and says whether `visit` should.
    fn select(&mut self, sample: Sample) -> bool;
    /// Sees the selected samples a little later, in the same order.
    fn visit(&mut self, sample: Sample);
}

/// A caller's two steps and their state, behind the recording's filter.
pub(super) struct Steps<'a, S, Select, Visit> {
    pub selection: Option<&'a Selection>,
    pub timeline: &'a Timeline,
    pub state: &'a mut S,
    pub select: &'a Select,
    pub visit: &'a Visit,
}

impl<S, Select: Fn(&mut S, Sample) -> bool, Visit: Fn(&mut S, Sample)> Visitor
    for Steps<'_, S, Select, Visit>
{
    #[inline(always)]
    fn select(&mut self, sample: Sample) -> bool {
        self.selection.is_none_or(|selection| selection.accepts(sample, self.timeline))
            && (self.select)(self.state, sample)
    }

    #[inline(always)]
    fn visit(&mut self, sample: Sample) {
        (self.visit)(self.state, sample);
    }
}
