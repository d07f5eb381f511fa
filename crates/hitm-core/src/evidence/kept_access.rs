//! What is kept of an access between the stages.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use hitm_recording::timeline::{Location, Mapping, MappingCursor, Space};
use hitm_recording::{Access, AccessKind, Cpu, Nanos, Node, Place, Source, Tid};
use hitm_symbols::module::ModuleAddress;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::cost::{Cost, HIT_CYCLES, SLOW_CYCLES, TRANSFER_CYCLES};
use crate::context::Context;

/// The sources of the loads that put a line into the report.
pub(crate) const DISTANT: u64 = Source::TRANSFERS | Source::all_at(&[Place::RemoteDram]);
const MEMORY: u64 = Source::all_at(&[Place::Dram, Place::RemoteDram, Place::FarMemory]);
const OTHER_CACHES: u64 =
    Source::TRANSFERS | Source::all_at(&[Place::SystemCache, Place::RemoteCache]);

/// An access to a line that threads may fight over.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(2))]
pub(crate) struct KeptAccess {
    pub address: u64,
    pub ip: u64,
    pub time: Nanos,
    pub tid: Tid,
    pub space: Space,
    /// 0 for a plain store, which the core does not wait for.
    pub latency: u32,
    pub period: u32,
    pub issue_latency: u16,
    pub cpu: u16,
    pub home: Node,
    /// For an access that began on the line before, how many of its bytes are on this one.
    pub carried: u16,
    pub source: Source,
    pub kind: AccessKind,
}

impl KeptAccess {
    #[inline(always)]
    pub fn of(context: Context, access: &Access) -> Self {
        let (machine, waits) = (context.recording.machine(), access.kind.waits());
        Self {
            address: access.address,
            ip: access.ip,
            time: access.time,
            tid: if access.tid == Tid(0) { Tid::idle(access.cpu) } else { access.tid },
            space: context.timeline.space_of(access),
            latency: select_unpredictable(waits, access.latency, 0),
            period: access.period,
            issue_latency: access.issue_latency,
            cpu: access.cpu.0.min(u16::MAX.into()) as u16,
            carried: 0,
            home: machine.node_of_memory(access.physical),
            source: select_unpredictable(waits, access.source, Source::UNKNOWN),
            kind: access.kind,
        }
    }

    /// The part of it that lies on the next line, if it has so many bytes.
    pub fn remainder(&self, context: Context, size: u16) -> Option<Self> {
        let room = context.line_size - self.offset(context);
        let carried = u64::from(size).checked_sub(room).filter(|&bytes| bytes > 0)?;
        Some(Self {
            address: self.address.checked_add(room)?,
            carried: carried.min(context.line_size) as u16,
            // Its instruction says nothing of the bytes at this address.
            kind: self.kind.with(AccessKind::SKIDDED, true),
            ..*self
        })
    }

    #[inline(always)]
    pub fn cpu(&self) -> Cpu {
        Some(self.cpu).filter(|&cpu| cpu != u16::MAX).map_or(Cpu::UNKNOWN, |cpu| Cpu(cpu.into()))
    }

    #[inline(always)]
    pub fn node(&self, context: Context) -> Node {
        context.recording.machine().node_of_cpu(Cpu(self.cpu.into()))
    }

    /// Its wait to issue was for other instructions.
    #[inline(always)]
    fn memory_cycles(&self) -> u32 {
        self.latency.saturating_sub(self.issue_latency.into())
    }

    /// Whether it came from afar, in a recording that has no latencies.
    #[inline(always)]
    pub fn is_unmeasured(&self) -> bool {
        (self.latency == 0) & self.source.is_among(DISTANT)
    }

    /// The time that it lost.
    #[inline(always)]
    pub fn cost(&self) -> Cost {
        let lost = self.memory_cycles().saturating_sub(HIT_CYCLES);
        let lost = lost + TRANSFER_CYCLES * u32::from(self.is_unmeasured());
        Cost::of(lost + u32::from(self.kind.is(AccessKind::STALLED)), self.period)
    }

    #[inline(always)]
    pub fn is_from_memory(&self) -> bool {
        self.source.is_among(MEMORY)
    }

    /// Whether it waited as it would if another core had taken the line.
    #[inline(always)]
    pub fn missed(&self) -> bool {
        let is_slow = (self.memory_cycles() >= HIT_CYCLES + SLOW_CYCLES) & !self.is_from_memory();
        self.source.is_among(OTHER_CACHES) | is_slow | self.kind.is(AccessKind::STALLED)
    }

    /// Whether it shows neither a write nor a wait.
    #[inline(always)]
    pub fn is_quiet(&self) -> bool {
        !(self.kind.writes() | self.missed())
    }

    /// By time, with a full tie-break.
    #[inline(always)]
    pub fn order(&self, other: &Self) -> Ordering {
        { self.time }.cmp(&{ other.time }).then_with(|| self.as_bytes().cmp(other.as_bytes()))
    }

    #[inline(always)]
    pub fn line(&self, context: Context) -> Location {
        context.timeline.locate(self.space, self.address, self.time).aligned(context.line_size)
    }

    #[inline]
    pub fn offset(&self, context: Context) -> u64 {
        self.address & (context.line_size - 1)
    }

    /// Its instruction.
    #[inline(always)]
    pub fn code(&self) -> ProcessAddress {
        ProcessAddress::new(self.space, self.ip, self.time)
    }

    /// Whether another node's memory served it, or may have.
    #[inline(always)]
    pub fn is_far(&self) -> bool {
        self.is_from_remote_dram() | self.is_from_other_socket()
    }

    #[inline(always)]
    pub fn is_from_remote_dram(&self) -> bool {
        self.source == Source::at(Place::RemoteDram)
    }

    /// Whether the other socket served it, from a cache or from memory.
    #[inline(always)]
    pub fn is_from_other_socket(&self) -> bool {
        self.source == Source::transfer(Place::OtherSocket)
    }

    /// Its data.
    #[inline]
    pub fn data(&self) -> ProcessAddress {
        ProcessAddress::new(self.space, self.address, self.time)
    }
}

/// An address in one process at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub(crate) struct ProcessAddress {
    pub space: Space,
    pub address: u64,
    pub time: Nanos,
}

impl ProcessAddress {
    #[inline]
    pub fn new(space: Space, address: u64, time: Nanos) -> Self {
        Self { space, address, time }
    }

    #[inline]
    pub fn line(self, context: Context) -> Location {
        context.timeline.locate(self.space, self.address, self.time).aligned(context.line_size)
    }

    #[inline]
    pub fn mapping(self, context: Context<'_>) -> Option<&Mapping> {
        context.timeline.mapping(self.space, self.address, self.time)
    }

    #[inline]
    pub fn module_address(self, context: Context) -> Option<ModuleAddress> {
        context.timeline.module_address(self.space, self.address, self.time)
    }

    #[inline(always)]
    pub fn module_address_by(self, cursor: &mut MappingCursor) -> Option<ModuleAddress> {
        cursor.module_address(self.space, self.address, self.time)
    }

    /// The one in the lower pid, with a full tie-break.
    #[inline(always)]
    pub fn lower(self, other: Self, context: Context) -> Self {
        if self.space == other.space && self.address == other.address {
            return Self { time: Nanos::min(self.time, other.time), ..self };
        }
        let pid = |data: Self| context.timeline.owner(data.space);
        if (pid(self), self) <= (pid(other), other) { self } else { other }
    }
}
