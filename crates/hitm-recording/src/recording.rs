//! An opened recording.

use std::sync::Arc;

use hashbrown::HashMap;
use hitm_support::Progress;
use hitm_support::buckets::Buckets;

use crate::container::{Events, Extent, Notes, Part, RecordKind, field};
use crate::objects::LiveObjects;
use crate::spe::{Clock, Core, Cores, Metadata};
use crate::stream::tasks::Task;
use crate::timeline::Switch;
use crate::{
    Cpu, Damage, DecodeFaults, Event, Format, LineSize, Losses, Machine, Result, Selection, Stream,
    Timeline,
};

/// A recording that has been indexed. Its samples are decoded anew on each pass over it.
pub struct Recording {
    /// How it is stored.
    pub format: Format,
    /// Whether its records are compressed.
    pub compressed: bool,
    pub(crate) parts: Vec<Part>,
    pub(crate) record_extents: Vec<Extent>,
    pub(crate) machine: Machine,
    pub(crate) events: Events,
    /// What [`Self::stream`] reads, by number.
    pub streams: Vec<Stream>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) timeline: Timeline,
    pub(crate) switches: Buckets<Switch>,
    pub(crate) notes: Notes,
    /// What was found at hot addresses while it was made.
    pub objects: LiveObjects,
    pub(crate) spe: Option<Metadata>,
    /// Which core each traced CPU is.
    pub cores: Cores,
    pub(crate) clock: Option<Clock>,
    /// Whether SPE's context packets hold the thread IDs of another pid namespace.
    pub(crate) has_foreign_context_ids: bool,
    pub(crate) record_counts: HashMap<RecordKind, u64>,
    /// What was dropped while recording.
    pub losses: Losses,
    /// What the file has lost since.
    pub damage: Damage,
    /// The filter that every pass applies, if there is one.
    pub selection: Option<Selection>,
    /// Where passes report their progress.
    pub progress: Arc<Progress>,
    pub(crate) line_size: LineSize,
}

impl Recording {
    /// Whether it has an SPE trace.
    pub fn has_spe(&self) -> bool {
        self.spe.is_some()
    }

    /// Whether it has any record of a kind.
    pub fn has_records(&self, kind: RecordKind) -> bool {
        self.record_counts.contains_key(&kind)
    }

    /// Fills `buffer` from the start of an extent.
    pub fn read_extent(&self, extent: Extent, buffer: &mut [u8]) -> Result<()> {
        self.parts[extent.part as usize].read_at(buffer, extent.at)
    }

    /// Whether any event's samples have call chains. A timer beside hardware events does not count.
    pub fn has_call_chains(&self) -> bool {
        let has_hardware = self.events().iter().any(|event| self.is_memory_event(event));
        let is_beside = |event: &Event| has_hardware && event.timer_period().is_some();
        self.events().iter().any(|event| event.attr.samples(field::CALLCHAIN) && !is_beside(event))
    }

    /// Whether it has several processes, and no event asked for the mappings of their data, as
    /// `perf record -d` does.
    pub fn may_hide_shared_memory(&self) -> bool {
        self.timeline.has_several_processes()
            && !self.events().iter().any(|event| event.attr.mmap_data())
    }

    /// Whether an event is one that SPE traces come from.
    pub fn is_spe_event(&self, event: &Event) -> bool {
        self.spe.as_ref().is_some_and(|spe| spe.is_spe_pmu(event.attr.kind.get()))
            || self.pmu_name(event).starts_with("arm_spe")
    }

    /// The name of an event's performance unit, or nothing.
    pub fn pmu_name(&self, event: &Event) -> &str {
        self.machine.pmu_name(event.attr.kind.get())
    }

    /// The operations between a CPU's SPE records. Each kind of core has an event of its own.
    pub(crate) fn spe_interval(&self, cpu: Cpu) -> Option<u64> {
        let own = self.spe.as_ref()?.cpus.get(&cpu).and_then(|cpu| cpu.pmu_type);
        let events = || self.events().iter().filter(|event| self.is_spe_event(event));
        let event = events().find(|event| own == Some(event.attr.kind.get().into()));
        event.or_else(|| events().next())?.fixed_period()
    }

    /// The machine that was recorded.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The events that were recorded.
    pub fn events(&self) -> &[Event] {
        &self.events.list
    }

    /// Its threads and mappings.
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// The kinds of core that its SPE traces come from.
    pub fn cores(&self) -> impl Iterator<Item = &Core> {
        self.cores.kinds()
    }

    /// The size of a cache line.
    pub fn line_size(&self) -> LineSize {
        self.line_size
    }

    /// A sentence for each thing that was lost or damaged, given a pass's faults and sample count.
    pub fn warnings(&self, faults: &DecodeFaults, samples: u64) -> Vec<String> {
        let mut warnings = self.damage.warnings(faults);
        // A trace has its own buffer, so lost records are measured against those that shared theirs.
        let kernels = self.record_counts.iter().filter(|(kind, _)| **kind < RecordKind::ATTR);
        warnings.extend(self.losses.warnings(kernels.map(|(_, count)| count).sum(), samples));
        warnings.extend(self.cores.warnings(&faults.unknown_sources));
        warnings
    }
}
