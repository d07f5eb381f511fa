//! From one sample record to its accesses.

use hitm_symbols::instruction::Architecture;
use hitm_symbols::module::{ModuleAddress, ModuleId};

use super::invariants::OtherSamples;
use super::registers::State;
use super::stack::Stack;
use super::unwind::Unwinder;
use super::walk::{FoundAccess, Memory, Scope, Walker};
use super::{CALLERS, IDLE, Timer, TimerSample};
use crate::container::field;
use crate::timeline::MappingCursor;
use crate::{Access, AccessKind, RecordSample, Sample, Source, is_kernel};

/// What became of the search for a sample's accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resolution {
    /// Its instructions were followed.
    Resolved,
    /// It waited for the access of this instruction, whose address is lost.
    LostAddress(ModuleAddress),
    /// The code of this module is not at hand.
    NoBinary(ModuleId),
    /// It has the kernel's registers, but that part of the kernel's code is not at hand.
    NoKernelCode,
    /// It is in the kernel without its registers, in a 32-bit program or in no known mapping.
    Elsewhere,
}

/// One worker's tools, and what they found in the last sample.
pub struct SampleReader<'a> {
    timer: &'a Timer<'a>,
    cursor: MappingCursor<'a>,
    pub(super) walker: Walker,
    unwinder: Unwinder,
    state: State,
    accesses: Vec<Access>,
    sizes: Vec<u16>,
    /// The sample's own return addresses.
    returns: Vec<u64>,
    callers: Vec<[u64; CALLERS]>,
    /// The stack pointer, or 0.
    stack: u64,
}

impl<'a> SampleReader<'a> {
    pub(super) fn new(timer: &'a Timer<'a>, walker: Walker) -> Self {
        let (unwinder, state, accesses, sizes, returns, callers) = Default::default();
        let cursor = MappingCursor::new(&timer.recording.timeline);
        Self { timer, cursor, walker, unwinder, state, accesses, sizes, returns, callers, stack: 0 }
    }

    /// What a sample shows, if it is one of the timer's.
    #[inline]
    pub fn read(&mut self, sample: Sample, scope: Scope) -> Option<TimerSample<'_>> {
        let Sample::Record(record) = sample else { return None };
        if record.event_index != self.timer.event {
            return None;
        }
        let (time, tid) = (sample.time(), sample.task().1);
        self.accesses.clear();
        self.sizes.clear();
        self.callers.clear();
        let is_together = self.timer.overlap.covers(time);
        let resolution = (tid != IDLE && (is_together || self.timer.splitting.contains(&tid)))
            .then(|| {
                let resolution = self.walk(record, scope).unwrap_or(Resolution::Elsewhere);
                self.list_accesses(sample, scope);
                resolution
            });
        let Self { accesses, sizes, callers, stack, .. } = self;
        Some(TimerSample {
            time,
            tid,
            is_together,
            resolution,
            accesses,
            sizes,
            callers,
            stack: *stack,
        })
    }

    /// `None` stands for [`Resolution::Elsewhere`].
    #[inline]
    pub(super) fn walk(&mut self, record: RecordSample, scope: Scope) -> Option<Resolution> {
        const ABI_64: u64 = 2;
        self.walker.found.clear();
        let (timer, sample) = (self.timer, Sample::Record(record));
        let ((pid, tid), time, ip) = (sample.task(), sample.time(), sample.ip());
        // In the kernel, the user's registers and stack are those of an earlier moment.
        let in_kernel = is_kernel(ip);
        let registers = record.field(if in_kernel { field::REGS_INTR } else { field::REGS_USER });
        let mut registers = registers.filter(|_| !record.is_guest())?;
        registers.u64().filter(|abi| abi & ABI_64 != 0)?;

        let space = timer.recording.timeline.space(pid, time);
        let at = self.cursor.module_address(space, ip, time)?;
        let walked = timer.image(at).and_then(|(image, pc)| {
            let is_x86 = image.architecture == Architecture::X86_64;
            let layout = &timer.layouts[usize::from(in_kernel)][usize::from(is_x86)];
            self.state.load(layout, registers.0.as_chunks().0);
            (self.state.bias, self.state.is_x86_kernel) = (ip.wrapping_sub(pc), is_x86 & in_kernel);
            self.stack = self.state.get(image.architecture.stack_pointer()).map_or(0, |it| it.bits);
            let stack = if in_kernel { Stack::default() } else { Stack::of(record, self.stack) };
            let sampled = (scope == Scope::Callers).then(|| (ip, self.state.clone(), stack));
            let mut memory = Memory { others: OtherSamples(&timer.invariants, space, tid), stack };
            self.walker.walk(image, pc, &mut self.state, scope, &mut memory)?;
            if let Some(sampled) = sampled {
                let wanted = CALLERS + self.walker.turns.len();
                self.returns.clear();
                if stack.is_empty() {
                    // The chain starts with the sample's own address.
                    self.returns.extend(record.call_chain().skip(1).take(wanted));
                } else {
                    let locate = |address| self.cursor.module_address(space, address, time);
                    let code = &mut self.walker.code;
                    self.returns
                        .extend(self.unwinder.returns(timer, code, locate, sampled).take(wanted));
                }
            }
            Some(())
        });
        let lost = self.walker.found.iter().find(|it| it.is_stall && it.address.is_none());
        Some(match (walked, lost) {
            (None, _) if in_kernel => Resolution::NoKernelCode,
            (None, _) => Resolution::NoBinary(at.module),
            (_, Some(lost)) => {
                let offset = at.offset.wrapping_add(lost.ip).wrapping_sub(ip);
                Resolution::LostAddress(ModuleAddress { offset, ..at })
            }
            (_, None) => Resolution::Resolved,
        })
    }

    /// Lists the distinct accesses among those found, the stall first.
    #[inline]
    fn list_accesses(&mut self, sample: Sample, scope: Scope) {
        let (accesses, found) = (&mut self.accesses, self.walker.found.iter().enumerate());
        let (tags, (pid, tid)) = (self.timer.recording.machine.pointer_tags(), sample.task());
        let (time, cpu) = (sample.time(), sample.cpu());
        let others = found.clone().take(if scope == Scope::Stall { 0 } else { usize::MAX });
        for (position, access) in found.clone().find(|it| it.1.is_stall).into_iter().chain(others) {
            let FoundAccess { ip, address: Some(address), operand, .. } = *access else { continue };
            let address = tags.strip(address);
            let is_forbidden = is_kernel(address) && !is_kernel(ip);
            if is_forbidden || accesses.iter().any(|it| (it.ip, it.address) == (ip, address)) {
                continue;
            }
            if scope == Scope::Callers {
                self.callers.push(callers_of(position, &self.walker, &self.returns));
            }
            self.sizes.push(operand.size.unwrap_or(1));
            accesses.push(Access {
                time,
                ip,
                address,
                physical: 0,
                pid,
                tid,
                cpu,
                latency: 0,
                issue_latency: 0,
                period: 1,
                source: Source::UNKNOWN,
                kind: AccessKind::LOAD
                    .with(AccessKind::STORE, operand.writes)
                    .with(AccessKind::ATOMIC, operand.atomic)
                    .with(AccessKind::STALLED, access.is_stall),
            });
        }
    }
}

/// The return addresses at one of a walk's accesses, given those at its sample.
fn callers_of(position: usize, walker: &Walker, returns: &[u64]) -> [u64; CALLERS] {
    // Looking back from the access, each return hides the next call or caller that is met.
    let mut hidden = 0;
    let turns = walker.turns.iter().rev().filter(|turn| turn.found <= position);
    let calls = turns.map(|turn| turn.returns_to).chain(returns.iter().copied().map(Some));
    let mut open = calls.filter_map(|call| {
        let is_open = call.is_some() && hidden == 0;
        hidden += if call.is_none() { 1 } else { -i32::from(!is_open) };
        call.filter(|_| is_open)
    });
    std::array::from_fn(|_| open.next().unwrap_or(0))
}
