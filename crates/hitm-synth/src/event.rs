//! Events, and the sample layouts that they select.

use crate::sample_type::*;
use crate::wire::{Put, build};
use crate::{Access, Arch, Task, data_src};

/// Stands in every field that a description does not give, so that a reader which takes the
/// wrong field gets an absurd value and not a plausible zero.
const FILLER: u64 = 0xf1f1_f1f1_f1f1_f1f1;

/// A `perf_event_attr` and its name.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// What perf calls it.
    pub name: String,
    /// The PMU's type number.
    pub pmu: u32,
    /// `config`, `config1`, `config2` and `config3`.
    pub config: [u64; 4],
    /// The sampling period.
    pub period: u64,
    /// Bits from [`sample_type`](crate::sample_type).
    pub sample_type: u64,
    /// `PERF_FORMAT_*` bits. A group has two members.
    pub read_format: u64,
    /// `PERF_SAMPLE_BRANCH_*` bits.
    pub branch_sample_type: u64,
    /// The user registers to sample, as perf's mask.
    pub user_registers: u64,
    /// The attribute's bit fields.
    pub flags: u64,
}

/// Who caused a record and when, as the kernel stamps it.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub task: Task,
    pub time: u64,
    pub id: u64,
}

impl Event {
    /// The flag that puts the thread, time and CPU after every record.
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    /// The flags that ask for mmap, comm, task, data mmap, mmap2 and exec records.
    pub const TRACKING: u64 = 1 << 8 | 1 << 9 | 1 << 13 | 1 << 17 | 1 << 23 | 1 << 24;
    /// The nanoseconds between a thread's samples from [`Event::timer`].
    pub const TIMER_PERIOD: u64 = 100_000;
    pub(crate) const CONTEXT_SWITCH: u64 = 1 << 26;
    pub(crate) const ATTR_SIZE: u32 = 136;
    pub(crate) const CPU_PMU: u32 = 4;
    pub(crate) const SPE_PMU: u32 = 8;
    const INTERRUPT_REGISTERS: u64 = 0b1_1111;
    const STACK_BYTES: u32 = 32;

    /// An event that samples the code address, thread, time and CPU.
    pub fn new(name: &str, pmu: u32, config: u64) -> Self {
        Self {
            name: name.into(),
            pmu,
            config: [config, 0, 0, 0],
            period: 4096,
            sample_type: IDENTIFIER | IP | TID | TIME | CPU,
            user_registers: 0b111,
            flags: Self::SAMPLE_ID_ALL,
            ..Self::default()
        }
    }

    /// Intel's load event, as `perf c2c record` opens it.
    pub fn loads() -> Self {
        let event = Self::memory("cpu/mem-loads,ldlat=30/P", 0x1cd);
        Self { config: [0x1cd, 30, 0, 0], flags: event.flags | Self::TRACKING, ..event }
    }

    /// Intel's store event, as `perf c2c record` opens it.
    pub fn stores() -> Self {
        Self::memory("cpu/mem-stores/P", 0x82d0)
    }

    /// An event that says nothing of memory.
    pub fn cycles() -> Self {
        Self::new("cycles", 0, 0).with(PERIOD)
    }

    /// The timer at 10 kHz, with all user registers.
    pub fn timer(arch: Arch) -> Self {
        let event = Self::new("cpu-clock:u", 1, 0).with(ADDR | PERIOD | DATA_SRC | REGS_USER);
        let user_registers = if arch == Arch::X86_64 { 0xff_0fff } else { (1 << 33) - 1 };
        let flags = event.flags | Self::TRACKING;
        Self { period: Self::TIMER_PERIOD, user_registers, flags, ..event }
    }

    /// The event that only carries records about threads and mappings.
    pub fn dummy() -> Self {
        let event = Self::new("dummy:u", 1, 9);
        Self { period: 1, flags: event.flags | Self::TRACKING, ..event }
    }

    fn memory(name: &str, config: u64) -> Self {
        Self::new(name, Self::CPU_PMU, config)
            .with(ADDR | PERIOD | WEIGHT_STRUCT | DATA_SRC | PHYS_ADDR)
    }

    /// Adds sample fields.
    pub fn with(self, fields: u64) -> Self {
        Self { sample_type: self.sample_type | fields, ..self }
    }

    /// Removes sample fields.
    pub fn without(self, fields: u64) -> Self {
        Self { sample_type: self.sample_type & !fields, ..self }
    }

    fn has(&self, field: u64) -> bool {
        self.sample_type & field != 0
    }

    fn when(&self, field: u64, value: u64) -> Option<u64> {
        self.has(field).then_some(value)
    }

    pub(crate) fn attr(&self) -> Vec<u8> {
        let [config, config1, config2, config3] = self.config;
        let or_zero = |field, value| self.when(field, value).unwrap_or(0);
        build(|out| {
            out.u32(self.pmu).u32(Self::ATTR_SIZE);
            out.u64s([config, self.period, self.sample_type, self.read_format, self.flags, 0]);
            out.u64s([config1, config2, self.branch_sample_type]);
            out.u64(or_zero(REGS_USER, self.user_registers));
            out.u64(or_zero(STACK_USER, Self::STACK_BYTES.into()));
            out.u64s([or_zero(REGS_INTR, Self::INTERRUPT_REGISTERS), 0, 0, 0, config3])
        })
    }

    /// Appends the `sample_id` that ends every kernel record but a sample.
    pub(crate) fn put_trailer(&self, out: &mut Vec<u8>, stamp: Stamp) {
        if self.flags & Self::SAMPLE_ID_ALL != 0 {
            self.put_stamp(out, stamp, None);
            out.u64s(self.when(IDENTIFIER, stamp.id));
        }
    }

    /// Appends the fields that samples and trailers share. A sample has its address among them.
    fn put_stamp(&self, out: &mut Vec<u8>, stamp: Stamp, address: Option<u64>) {
        let Stamp { task, time, id } = stamp;
        out.u64s(self.when(TID, u64::from(task.tid) << 32 | u64::from(task.pid)));
        out.u64s(self.when(TIME, time)).u64s(address);
        out.u64s(self.when(ID, id)).u64s(self.when(STREAM_ID, id));
        out.u64s(self.when(CPU, task.cpu.into()));
    }

    /// The body of the sample record for `access`, in the kernel's order of fields.
    pub(crate) fn sample(&self, access: &Access, stamp: Stamp, physical: u64) -> Vec<u8> {
        let mut out = Vec::with_capacity(128);
        out.u64s(self.when(IDENTIFIER, stamp.id)).u64s(self.when(IP, access.pc));
        self.put_stamp(&mut out, stamp, self.when(ADDR, access.address));
        out.u64s(self.when(PERIOD, self.period));
        if self.has(READ) {
            self.put_counters(&mut out, stamp);
        }
        self.put_execution_state(&mut out, access);
        let latency = u64::from(access.latency);
        out.u64s(self.when(WEIGHT, latency).or(self.when(WEIGHT_STRUCT, FILLER << 32 | latency)));
        out.u64s(self.has(DATA_SRC).then(|| data_src::of(access)));
        out.u64s(self.when(TRANSACTION, FILLER));
        if self.has(REGS_INTR) {
            put_registers(&mut out, Self::INTERRUPT_REGISTERS, &[]);
        }
        out.u64s(self.when(PHYS_ADDR, physical)).u64s(self.when(CGROUP, FILLER));
        out.u64s(self.when(DATA_PAGE_SIZE, 2 << 20)).u64s(self.when(CODE_PAGE_SIZE, 4 << 10));
        if self.has(AUX) {
            out.u64s([8, 0]);
        }
        out
    }

    fn put_counters(&self, out: &mut Vec<u8>, stamp: Stamp) {
        let field = |bit: u32, value| (self.read_format >> bit & 1 == 1).then_some(value);
        let times = field(0, FILLER).into_iter().chain(field(1, FILLER));
        let (id, lost) = (field(2, stamp.id), field(4, 0));
        // perf takes a sample's period from the growth of its counter, so that must grow.
        let count = stamp.time;
        if let Some(members) = field(3, 2) {
            out.u64(members).u64s(times);
            for _ in 0..members {
                out.u64(count).u64s(id).u64s(lost);
            }
        } else {
            out.u64(count).u64s(times).u64s(id).u64s(lost);
        }
    }

    /// Appends the call chain, raw data, branches, user registers and user stack.
    fn put_execution_state(&self, out: &mut Vec<u8>, access: &Access) {
        if self.has(CALLCHAIN) {
            let context: i64 = if access.pc >> 63 == 1 { -128 } else { -512 };
            out.u64s([access.callers.len() as u64 + 2, context as u64, access.pc]);
            out.u64s(access.callers.iter().copied());
        }
        if self.has(RAW) {
            out.u32(12).u32(FILLER as u32).u64(FILLER);
        }
        if self.has(BRANCH_STACK) {
            let option = |bit: u32| (self.branch_sample_type >> bit & 1 == 1).then_some(FILLER);
            let (hardware_index, counters) = (option(17), option(19));
            out.u64(1).u64s(hardware_index).u64s([access.pc, access.pc, 0]).u64s(counters);
        }
        if self.has(REGS_USER) {
            put_registers(out, self.user_registers, &access.registers);
        }
        if self.has(STACK_USER) {
            let size = u64::from(Self::STACK_BYTES);
            out.u64(size).u64s((0..size / 8).map(|_| FILLER)).u64(size);
        }
    }
}

fn put_registers(out: &mut Vec<u8>, mask: u64, values: &[u64]) {
    const ABI_64: u64 = 2;
    let values = values.iter().copied().chain(std::iter::repeat(FILLER));
    out.u64(ABI_64).u64s(values.take(mask.count_ones() as usize));
}
