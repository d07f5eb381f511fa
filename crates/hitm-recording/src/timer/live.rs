//! The addresses in a sample that has only just been taken, from code in its process's memory.

use hitm_symbols::instruction::Architecture;
use hitm_symbols::module::ModuleId;

use super::code::{CodeBytes, Image};
use super::invariants::{Invariants, OtherSamples};
use super::registers::{RegisterLayout, State};
use super::stack::Stack;
use super::walk::{Memory, Scope, Walker};
use crate::container::Fields;
use crate::timeline::Space;
use crate::{Nanos, Pid, PointerTags, Tid};

/// More than either architecture's samples have.
const MOST_REGISTERS: usize = 34;
/// How much of the stack, above and below its pointer, is surely nothing else.
const OWN_FRAMES: u64 = 2048;
const RED_ZONE: u64 = 128;

/// A timer's sample of 64-bit user code.
#[derive(Clone)]
pub struct LiveSample {
    /// Its process.
    pub pid: Pid,
    /// Its thread.
    pub tid: Tid,
    /// When it was taken.
    pub time: Nanos,
    /// The instruction that was to run next.
    pub ip: u64,
    mask: u64,
    registers: [[u8; 8]; MOST_REGISTERS],
}

impl LiveSample {
    /// `field` starts with the sample's user registers, which are those of `mask`.
    pub fn new(task: (Pid, Tid), time: Nanos, ip: u64, mask: u64, field: &[u8]) -> Option<Self> {
        const ABI_64: u64 = 2;
        let (mut field, mut registers) = (Fields(field), [[0; 8]; _]);
        field.u64().filter(|abi| abi & ABI_64 != 0)?;
        let values = field.words(mask.count_ones().into())?.as_chunks().0;
        registers.iter_mut().zip(values).for_each(|(register, value)| *register = *value);
        Some(Self { pid: task.0, tid: task.1, time, ip, mask, registers })
    }
}

/// One process's decoded code.
#[derive(Default)]
pub struct LiveWalker {
    walker: Walker,
    layout: Option<(u64, RegisterLayout)>,
    no_invariants: Invariants,
}

impl LiveWalker {
    /// The addresses that a sample's thread had just used or was about to, other than on its stack.
    pub fn addresses(&mut self, sample: &LiveSample, code: &dyn CodeBytes) -> Vec<u64> {
        let (architecture, tags) = match cfg!(target_arch = "aarch64") {
            true => (Architecture::Aarch64, PointerTags::Arm),
            false => (Architecture::X86_64, PointerTags::X86),
        };
        self.layout.take_if(|layout| layout.0 != sample.mask);
        let new_layout = || (sample.mask, RegisterLayout::new(architecture, sample.mask));
        let mut state = State::default();
        state.load(&self.layout.get_or_insert_with(new_layout).1, &sample.registers);
        let stack = state.get(architecture.stack_pointer()).map_or(0, |it| it.bits);
        let frames = stack.saturating_sub(RED_ZONE)..stack.saturating_add(OWN_FRAMES);
        let others = OtherSamples(&self.no_invariants, Space::KERNEL, sample.tid);
        let mut memory = Memory { others, stack: Stack::default() };
        let image = Image { module: ModuleId(0), architecture, code };
        self.walker.walk(image, sample.ip, &mut state, Scope::All, &mut memory);
        let found = self.walker.found.iter().filter_map(|access| Some(tags.strip(access.address?)));
        let mut addresses = Vec::from_iter(found.filter(|address| !frames.contains(address)));
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }
}
