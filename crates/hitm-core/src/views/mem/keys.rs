//! What rows can be grouped by, and the label of each group.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::facts::{self, Fact, UNNAMED};
use super::gather::{Entry, Sums};
use crate::data_src::{DataSrc, snoop};
use crate::machine::is_kernel;
use crate::symbols::Symbol;
use crate::views::data_src_text as words;
use crate::views::labels::{Labels, command, marked, mode, page_size};
use crate::{Nanos, Pid, Tid};

/// Something that the samples of a row agree in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// The thread.
    Thread,
    /// The process.
    Process,
    /// The thread's name at the time.
    Command,
    /// The CPU.
    Cpu,
    /// The program or library that holds the instruction.
    Object,
    /// Its function, or else its address.
    Symbol,
    /// Its place in the source.
    SourceLine,
    /// Its address, shown as its function.
    Instruction,
    /// The data's address, shown as its variable.
    DataSymbol,
    /// The mapping that holds the data.
    DataObject,
    /// The data's cache line.
    DataLine,
    /// The data's physical address.
    Physical,
    /// The size of the data's page.
    PageSize,
    /// Where the access was served.
    Level,
    /// The snoop's answer.
    Snoop,
    /// How the address was translated.
    Tlb,
    /// Whether the instruction was locked.
    Locked,
    /// What it waited for.
    Blocked,
    /// Its latency. With `summed`, a row shows it times its samples.
    Latency {
        /// Whether to show the sum.
        summed: bool,
    },
    /// The latency of the whole instruction.
    InstructionLatency {
        /// Whether to show the sum.
        summed: bool,
    },
    /// Its retire latency on x86, or its dispatch cycles on POWER.
    StageLatency {
        /// Whether to show the sum.
        summed: bool,
    },
}

/// A key's facts, in the order of [`Key::facts`].
type Facts = [u64; 4];

/// Samples with equal labels share a row, and rows of equal weight are in their labels' order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Label {
    order: u64,
    text: String,
    /// Keeps apart what reads the same, such as overloads of a function.
    identity: [u64; 2],
}

impl Label {
    fn new(order: u64, text: impl Into<String>) -> Self {
        Self { order, text: text.into(), identity: [0; 2] }
    }
}

/// The labels of one key.
pub(super) struct Ranked {
    /// Each entry's position in `texts`.
    pub ranks: Vec<u32>,
    pub texts: Vec<String>,
}

impl Key {
    pub(super) fn facts(self) -> &'static [Fact] {
        use Fact::*;
        match self {
            Self::Thread => &[Tid],
            Self::Process => &[Pid],
            Self::Command => &[Command],
            Self::Cpu => &[Cpu],
            Self::Object => &[CodeModule],
            Self::Symbol | Self::SourceLine => &[CodeModule, CodeOffset, Mode],
            Self::Instruction => &[CodeModule, CodeOffset, Mode, Ip],
            Self::DataSymbol => &[DataModule, DataOffset, Mode, Address],
            Self::DataObject => &[DataModule],
            Self::DataLine => &[DataModule, LineOffset, Line, Memory],
            Self::Physical => &[Physical, Mode],
            Self::PageSize => &[PageSize],
            Self::Level | Self::Snoop | Self::Tlb | Self::Locked | Self::Blocked => &[DataSrc],
            Self::Latency { .. } => &[Latency],
            Self::InstructionLatency { .. } => &[InstructionLatency],
            Self::StageLatency { .. } => &[StageLatency],
        }
    }

    pub(super) fn rank(self, sums: &Sums, labels: &Labels) -> Ranked {
        let positions = Vec::from_iter(self.facts().iter().map(|&it| sums.layout.position(it)));
        let facts_of = |entry: &Entry| -> Facts {
            std::array::from_fn(|at| positions.get(at).map_or(0, |&it| entry.fact(it)))
        };
        let (mut numbers, mut distinct) = (HashMap::new(), Vec::new());
        let mut ranks = Vec::from_iter(sums.entries.iter().map(|entry| {
            *numbers.entry(facts_of(entry)).or_insert_with_key(|&facts| {
                distinct.push(facts);
                distinct.len() as u32 - 1
            })
        }));
        drop(numbers);

        let mut labelled = Vec::from_iter(self.label_all(&distinct, labels).into_iter().zip(0..));
        labelled.par_sort_unstable();
        let (mut rank_of, mut texts) = (vec![0; distinct.len()], Vec::new());
        for same in labelled.chunk_by_mut(|a, b| a.0 == b.0) {
            same.iter().for_each(|&(_, number)| rank_of[number] = texts.len() as u32);
            texts.push(std::mem::take(&mut same[0].0.text));
        }
        ranks.iter_mut().for_each(|rank| *rank = rank_of[*rank as usize]);
        Ranked { ranks, texts }
    }

    fn label_all(self, distinct: &[Facts], labels: &Labels) -> Vec<Label> {
        let each = |label: &(dyn Fn(Facts) -> Label + Sync)| {
            distinct.par_iter().map(|&facts| label(facts)).collect()
        };
        let of_source = |bits: fn(DataSrc) -> u64, text: fn(DataSrc) -> String| {
            each(&|[word, ..]| Label::new(bits(DataSrc(word)), text(DataSrc(word))))
        };
        match self {
            Self::Thread | Self::Process => each(&|[id, ..]| task(labels, id as u32)),
            Self::Command => each(&|[name, ..]| Label::new(0, thread_name(labels, name))),
            Self::Cpu => each(&|[cpu, ..]| match cpu as i32 {
                -1 => Label::new(0, "-001"),
                _ => Label::new(cpu + 1, format!("{cpu:03}")),
            }),
            Self::Object | Self::DataObject => each(&|[module, ..]| {
                let module = facts::module(module);
                Label::new(module.is_none().into(), labels.object(module))
            }),
            Self::Symbol => each(&|facts| function(labels, facts)),
            Self::SourceLine => {
                let places = Vec::from_iter(distinct.iter().map(|it| facts::place(it[0], it[1])));
                labels.source_lines(&places).into_iter().map(|text| Label::new(0, text)).collect()
            }
            Self::Instruction => each(&|[module, offset, in_kernel, ip]| {
                let name = labels.symbol(facts::place(module, offset)).map(|symbol| symbol.name);
                Label::new(ip, marked(mode(in_kernel != 0), name, ip))
            }),
            Self::DataSymbol => each(&|[module, offset, in_kernel, address]| {
                let name = variable(labels, module, offset);
                Label::new(address, marked(mode(in_kernel != 0), name.as_deref(), address))
            }),
            Self::DataLine => each(&|facts| data_line(labels, facts)),
            Self::Physical => each(&|[address, in_kernel, ..]| {
                Label::new(address, marked(mode(in_kernel != 0), None, address))
            }),
            Self::PageSize => each(&|[bytes, ..]| Label::new(bytes, page_size(bytes))),
            Self::Level => of_source(DataSrc::lvl, level),
            Self::Snoop => of_source(|it| it.snoop() & !(snoop::FWD | snoop::PEER), words::snoop),
            Self::Tlb => of_source(DataSrc::dtlb, words::tlb),
            Self::Locked => of_source(DataSrc::lock, |word| words::lock(word).into()),
            Self::Blocked => of_source(DataSrc::blk, |word| words::blocked(word).into()),
            Self::Latency { .. } | Self::InstructionLatency { .. } | Self::StageLatency { .. } => {
                each(&|[cycles, ..]| Label::new(!cycles, cycles.to_string()))
            }
        }
    }
}

/// A process has the name of its first thread.
fn task(labels: &Labels, id: u32) -> Label {
    let name = command(labels.timeline.thread_name(Tid(id), Nanos::UNKNOWN), Tid(id));
    Label::new(id.wrapping_add(1).into(), format!("{:>7}:{name}", Pid(id)))
}

fn thread_name(labels: &Labels, fact: u64) -> String {
    let name = (fact < UNNAMED).then(|| labels.timeline.numbered_thread_name(fact as u32));
    command(name, Tid(fact as u32))
}

fn function(labels: &Labels, [module, offset, in_kernel, ..]: Facts) -> Label {
    match labels.symbol(facts::place(module, offset)) {
        Some(symbol) => Label {
            identity: [module, offset.wrapping_sub(symbol.offset)],
            ..Label::new(0, marked(mode(in_kernel != 0), Some(symbol.name), offset))
        },
        None => Label::new(1, marked(mode(in_kernel != 0), None, offset)),
    }
}

fn variable(labels: &Labels, module: u64, offset: u64) -> Option<String> {
    let Symbol { name, offset, .. } = labels.symbol(facts::place(module, offset))?;
    Some(format!("{name}+{offset:#x}"))
}

fn data_line(labels: &Labels, [module, offset, line, memory]: Facts) -> Label {
    let mark = match facts::module(module) {
        None => 'X',
        Some(_) if memory & 1 != 0 => 's',
        Some(_) => mode(is_kernel(line)),
    };
    let text = marked(mark, variable(labels, module, offset).as_deref(), line);
    // One shared object can be mapped under several names.
    let identity = [memory, if memory & 1 != 0 { 0 } else { module }];
    Label { order: line, text, identity }
}

/// Arm's other socket has no level, and must not read the same as a store.
fn level(word: DataSrc) -> String {
    let text = words::level(word);
    if word.remote() && text == "N/A" { "Remote N/A".into() } else { text }
}
