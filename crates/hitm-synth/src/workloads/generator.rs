//! The threads, memory and accesses of the benchmark's workloads.

use anyhow::{Result, ensure};

use super::Workload;
use super::random::{Mix, Random};
use crate::Source::*;
use crate::{Access, Arch, Binary, Mapping, Op, Source, Step, Synth, Task};

const PID: u32 = 4000;
pub const CPUS: u64 = 64;
pub const CPUS_PER_NODE: u64 = CPUS / 2;
const THREADS: u64 = 256;
/// Records, over all CPUs, after which each CPU runs its next thread.
const TIME_SLICE: u64 = 3_000;
/// Records after which each thread moves to another CPU of its node.
const MIGRATION: u64 = 250_000;
/// Code addresses of each kind: load or store, on the stack or not.
const SITES: usize = 16_384;
/// The same for timer samples, each of which stands for the few dozen instructions around it.
const TIMER_SITES: usize = 256;
/// Loads, and as many stores, that touch one shared line.
const SITES_PER_LINE: u64 = 8;

/// SPE records for each timer sample beside them, and that timer's position among the events.
const RECORDS_PER_TICK: u64 = 64;
const TIMER_EVENT: usize = 2;
/// The frames of a call chain, and how many callers each function has.
const CHAIN_DEPTH: usize = 16;
const CALLERS: u64 = 16;
const PROCESSES: u64 = 100_000;
const RECORDS_PER_MAPPING: u64 = 10;
const MAPPING_ADDRESSES: u64 = 1000;
const MAPPING_STRIDE: u64 = 8 << 10;
const RECORDS_PER_FINDING: u64 = 40;

const SHARED: u64 = 0xfff0_0000_0000;
const TABLE: u64 = 0xfff1_0000_0000;
const TABLE_SIZE: u64 = 16 << 30;
const HEAPS: u64 = 0xfff6_0000_0000;
const HEAP_SIZE: u64 = 256 << 10;
const STACKS: u64 = 0xfffb_0000_0000;
const STACK_IN_USE: u64 = 8 << 10;
/// The distance between two threads' heaps, and between their stacks.
const THREAD_STRIDE: u64 = 64 << 20;
const LIBRARY: u64 = 0xffff_8000_0000;
/// Turns the addresses above into ones of x86's smaller user space.
const X86_USER_SPACE: u64 = (1 << 47) - 1;

const STACK_MIX: Mix = &[(97, L1), (3, L2)];
/// The few transfers stand for lines that a thread left behind when it migrated.
const HEAP_MIX: Mix = &[(700, L1), (200, L2), (70, SystemCache), (28, Dram), (2, PeerCluster)];
const SHARED_MIX: Mix = &[
    (35, L1),
    (10, L2),
    (5, SystemCache),
    (6, PeerCore),
    (4, LocalCluster),
    (18, PeerCluster),
    (22, OtherSocket),
];

/// The sample after an access. Every register but the stack pointer points at the data, so nearby
/// code touches it too.
fn timer_sample(access: Access) -> Access {
    let mut registers = vec![access.address; 32];
    registers[31] = STACKS + u64::from(access.task.tid - tid(0)) * THREAD_STRIDE;
    Access { pc: access.pc + 4, registers, ..access }
}

fn tid(thread: u64) -> u32 {
    PID + 1 + thread as u32
}

/// Where the mapping is that was made last before a record.
fn mapping_address(record: u64) -> u64 {
    SHARED + (1 << 30) + record / RECORDS_PER_MAPPING % MAPPING_ADDRESSES * MAPPING_STRIDE
}

/// Instructions spread evenly over a library, by whether they store and whether to the stack.
struct Sites([[Vec<u64>; 2]; 2]);

impl Sites {
    fn of(binary: &Binary, sites: usize) -> Result<Self> {
        let all = binary.instructions()?;
        let spread = |op, on_stack| {
            let found: Vec<_> =
                all.iter().filter(|i| i.op == op && i.on_stack == on_stack).collect();
            let stride = found.len().div_ceil(sites).max(1);
            found.iter().step_by(stride).map(|i| LIBRARY + i.address).collect::<Vec<_>>()
        };
        let sites = [Op::Load, Op::Store].map(|op| [false, true].map(|stack| spread(op, stack)));
        ensure!(
            sites.iter().flatten().all(|sites| !sites.is_empty()),
            "the library has too little code"
        );
        Ok(Self(sites))
    }

    /// The instruction that `key` stands for. Neighbouring keys are far apart.
    fn site(&self, op: Op, on_stack: bool, key: u64) -> u64 {
        let sites = &self.0[usize::from(op == Op::Store)][usize::from(on_stack)];
        sites[Random(key).below(sites.len() as u64) as usize]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Region {
    Stack,
    Heap,
    Table,
    /// This many lines that all threads use.
    Shared(u64),
    /// The line at this address, which instructions of this number read and write in two words.
    Line(u64, u64),
}

/// Where an access goes.
struct Target {
    address: u64,
    home: u64,
    /// What serves it, if it is a load.
    source: Source,
    /// Picks its instruction.
    site: u64,
}

pub struct Generator {
    workload: Workload,
    records: u64,
    /// The bits that a user's address has on its architecture.
    user_space: u64,
    sites: Sites,
    random: Random,
}

impl Generator {
    pub fn new(workload: Workload, binary: &Binary, records: u64, seed: u64) -> Result<Self> {
        let user_space = if workload.arch() == Arch::X86_64 { X86_USER_SPACE } else { !0 };
        let sites =
            Sites::of(binary, if workload == Workload::Timer { TIMER_SITES } else { SITES })?;
        Ok(Self { workload, records, user_space, sites, random: Random(seed) })
    }

    /// Starts the program, whose code is `binary` at `path`, and its threads or processes.
    pub fn start(&self, synth: Synth, binary: &Binary, path: &str) -> Result<Synth> {
        let synth =
            binary.load(synth.process(PID, "workload"), PID, path, LIBRARY & self.user_space)?;
        if self.workload == Workload::Processes {
            let shared = Mapping::named("/dev/shm/buffers", SHARED, 1 << 20).inode(1).shared();
            let fork = |synth: Synth, process| synth.fork(PID, tid(process));
            return Ok((0..PROCESSES).fold(synth.map(PID, shared), fork));
        }
        let memory = |start, len| Mapping::anonymous(start & self.user_space, len);
        let synth = synth.map(PID, memory(SHARED, 1 << 20)).map(PID, memory(TABLE, TABLE_SIZE));
        Ok((0..THREADS).fold(synth, |synth, thread| {
            synth
                .map(PID, memory(STACKS + thread * THREAD_STRIDE, 8 << 20))
                .thread(PID, tid(thread), &format!("worker-{thread}"))
                .map(PID, memory(HEAPS + thread * THREAD_STRIDE, HEAP_SIZE))
        }))
    }

    /// The access with this number, after any step that comes before it.
    pub fn steps(&mut self, record: u64) -> impl Iterator<Item = Step> + use<> {
        let mut access = self.access(record);
        let before = match self.workload {
            Workload::SpeTimer if record.is_multiple_of(RECORDS_PER_TICK) => {
                let stack = self.callers(access.pc);
                Some(Step::Access(
                    Access { stack, ..timer_sample(access.clone()) }.event(TIMER_EVENT),
                ))
            }
            Workload::Mappings if record.is_multiple_of(RECORDS_PER_MAPPING) => {
                let mapping = Mapping::named("/data/segment", mapping_address(record), 4096);
                Some(Step::Map(access.task, mapping.inode(record + 1)))
            }
            _ => None,
        };
        if self.workload == Workload::Chains {
            access.callers = self.callers(access.pc);
        }
        let access = if self.workload.is_timed() { timer_sample(access) } else { access };
        before.into_iter().chain([Step::Access(access)])
    }

    fn access(&mut self, record: u64) -> Access {
        let is_timed = self.workload.is_timed();
        let cpu = if is_timed { record % CPUS } else { self.random.below(CPUS) };
        let node = cpu / CPUS_PER_NODE;
        let seat = node * CPUS_PER_NODE + (cpu + record / MIGRATION) % CPUS_PER_NODE;
        let thread = seat + CPUS * ((record / TIME_SLICE + seat) % (THREADS / CPUS));
        let op = if self.random.percent(30) { Op::Store } else { Op::Load };
        let (region, own) = (self.region(record), thread * THREAD_STRIDE);
        let mut target = match region {
            Region::Stack => self.private(STACKS + own, STACK_IN_USE, STACK_MIX, node),
            Region::Heap => self.private(HEAPS + own, HEAP_SIZE, HEAP_MIX, node),
            Region::Table => self.table(node),
            Region::Shared(lines) => self.shared(lines, op),
            Region::Line(line, site) => {
                let side = u64::from(op == Op::Store);
                Target {
                    address: line + 8 * side,
                    home: 0,
                    source: PeerCore,
                    site: 2 * site + side,
                }
            }
        };
        let mut task = Task::new(PID, tid(thread), cpu as u32);
        match self.workload {
            Workload::Instructions => target.site = self.random.below(u64::MAX),
            Workload::Processes => {
                let pid = tid((record * PROCESSES / self.records + cpu) % PROCESSES);
                task = Task::new(pid, pid, task.cpu);
            }
            // A few threads, so that each comes back to the line.
            Workload::Mappings | Workload::Findings => {
                let thread = u64::from(op == Op::Store);
                task = Task::new(PID, tid(thread), (cpu & !1 | thread) as u32);
            }
            _ => {}
        }
        let source = if op == Op::Store { Absent } else { target.source };
        Access::new(op, target.address & self.user_space)
            .task(task)
            .pc(self.sites.site(op, region == Region::Stack, target.site) & self.user_space)
            .source(source)
            .latency(self.random.latency(source))
            .home(target.home as u32)
    }

    fn region(&mut self, record: u64) -> Region {
        use Workload::*;
        match self.workload {
            Narrow | Chains | Instructions | Processes => Region::Shared(100),
            Mappings => Region::Line(mapping_address(record), 0),
            Findings => {
                let line = record / RECORDS_PER_FINDING;
                Region::Line(TABLE + 128 * line, line)
            }
            Wide | WideX86 | Zstd | SpeTimer | Timer | TimerPlaces => self.random.weighted(&[
                (35, Region::Stack),
                (40, Region::Heap),
                (20, Region::Table),
                (5, Region::Shared(if self.workload.is_timed() { 2 } else { 5_000 })),
            ]),
        }
    }

    /// A way to the code at an address. Some of each function's callers are far likelier than others.
    fn callers(&mut self, mut code: u64) -> Vec<u64> {
        let caller = |_| {
            let key = code.wrapping_mul(CALLERS) + self.random.skewed(CALLERS);
            code = self.sites.site(Op::Load, true, key) & self.user_space;
            code
        };
        (1..CHAIN_DEPTH).map(caller).collect()
    }

    fn private(&mut self, start: u64, size: u64, mix: Mix, home: u64) -> Target {
        let address = start + 8 * self.random.below(size / 8);
        Target { address, home, source: self.random.weighted(mix), site: self.any_site() }
    }

    /// The table is far larger than any cache, and its huge pages alternate between the nodes.
    fn table(&mut self, node: u64) -> Target {
        let address = TABLE + 8 * self.random.below(TABLE_SIZE / 8);
        let home = address >> 21 & 1;
        let source = if home == node { Dram } else { RemoteDram };
        Target { address, home, source, site: self.any_site() }
    }

    /// Of five lines, two share falsely, two truly, and one in both ways.
    fn shared(&mut self, lines: u64, op: Op) -> Target {
        let line = self.random.skewed(lines);
        let site = self.random.below(SITES_PER_LINE);
        let word = match (line % 5, op) {
            (0 | 1, Op::Load) => 4 + site % 4,
            (2 | 3, _) => site % 2,
            (_, Op::Load) => site,
            _ => site % 4,
        };
        let address = SHARED + 64 * line + 8 * word;
        let source = self.random.weighted(SHARED_MIX);
        Target { address, home: address >> 12 & 1, source, site: line * SITES_PER_LINE + site }
    }

    fn any_site(&mut self) -> u64 {
        self.random.skewed(4 * SITES as u64)
    }
}
