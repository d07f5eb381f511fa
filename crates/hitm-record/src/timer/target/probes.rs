//! Catches the addresses that no sample shows.
//!
//! A sample comes after the load that its thread waited for. If that load overwrote the register
//! that held its address, a breakpoint on it gives the registers from before.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;

use hitm_symbols::instruction::Architecture;

use super::peek;
use crate::timer::buffers::Buffers;
use crate::timer::file::records::Origin;
use crate::timer::kernel::{Event, Scope, attrs, now};

/// After each burst, the places with the most samples are looked at, if they have this many.
const MOST_PLACES: usize = 16;
const LEAST_SAMPLES: u32 = 3;
/// Each costs its thread some tens of microseconds.
const MOST_PROBES: usize = 4;
/// The kernel turns a probe off after this many. Hits in a row would agree even on a pointer that
/// moves every millisecond.
const HITS: i32 = 1;
/// A short run has too few bursts to show that a pointer stays, so the first rounds of probes do
/// not wait for the next burst.
const EARLY_ROUNDS: u32 = 32;
const EARLY_PAUSE_NANOS: u64 = 10_000_000;
/// A thread pays at every switch for a probe that it has not hit, so none stays for longer.
const LIFETIME_NANOS: u64 = 1_000_000;
const LONGEST: usize = Architecture::LONGEST_INSTRUCTION;

/// An instruction to probe, and where its thread last ran.
#[derive(Clone, Copy)]
struct Load {
    tid: u32,
    cpu: u32,
    ip: u64,
}

#[derive(Default)]
pub struct Probes {
    /// By thread and address: this burst's samples, and the CPU of the last.
    places: HashMap<(u32, u64), (u32, u32)>,
    chosen: Vec<Load>,
    rounds: u32,
    armed: Vec<Event>,
    armed_at: u64,
    /// Those of the last probes, whose samples may still be in the buffers.
    ids: Vec<u64>,
}

/// The lengths of the loads that overwrite their address and that `code` may end with. Code cannot
/// be read backwards for certain, but a breakpoint inside an instruction is never hit.
fn lost_loads(code: &[u8]) -> impl Iterator<Item = u64> {
    (1..=code.len()).filter_map(|length| {
        let step = Architecture::X86_64.step(&code[code.len() - length..], 0)?;
        let address = step.access.filter(|access| access.operand.reads)?.address?;
        let mut inputs = address.base.into_iter().chain(address.index.map(|it| it.register));
        let is_lost = inputs.any(|register| {
            step.written.contains(register) && register != Architecture::X86_64.stack_pointer()
        });
        (usize::from(step.length) == length && is_lost).then_some(length as u64)
    })
}

impl Probes {
    pub fn count(&mut self, sample: Origin, ip: u64) {
        // On AArch64 the kernel steps a thread over each breakpoint, which has not been tried.
        if cfg!(target_arch = "x86_64") {
            let place = self.places.entry((sample.tid, ip)).or_default();
            *place = (place.0 + 1, sample.cpu);
        }
    }

    pub fn owns(&self, id: u64) -> bool {
        self.ids.contains(&id)
    }

    /// When to disarm them, if any are armed.
    pub fn deadline(&self) -> Option<u64> {
        (!self.armed.is_empty()).then_some(self.armed_at + LIFETIME_NANOS)
    }

    /// The buffers must be emptied between this and the next [`Self::arm`].
    pub fn disarm(&mut self) {
        self.armed.clear();
    }

    /// When to arm them again, if that is not to wait for the end of a burst.
    pub fn next_round(&self) -> Option<u64> {
        (self.armed.is_empty() && !self.chosen.is_empty() && self.rounds < EARLY_ROUNDS)
            .then_some(self.armed_at + EARLY_PAUSE_NANOS)
    }

    /// Chooses the loads that the samples since the last call waited for most.
    pub fn choose(&mut self) {
        let mut places = Vec::from_iter(self.places.drain().filter(|it| it.1.0 >= LEAST_SAMPLES));
        places.sort_unstable_by_key(|(_, (samples, _))| Reverse(*samples));
        self.chosen.clear();
        for ((tid, ip), (_, cpu)) in places.into_iter().take(MOST_PLACES) {
            let code = ip.checked_sub(LONGEST as u64).and_then(|at| peek::<LONGEST>(tid, at));
            let lengths = code.iter().flat_map(|code| lost_loads(code));
            self.chosen.extend(lengths.map(|length| Load { tid, cpu, ip: ip - length }));
            if self.chosen.len() >= MOST_PROBES {
                break;
            }
        }
    }

    pub fn arm(&mut self, buffers: &Buffers) {
        self.ids.clear();
        for load in self.chosen.clone() {
            // A debugger may have the thread's breakpoints, or the thread may have ended.
            _ = self.arm_one(load, buffers);
        }
        self.rounds = self.rounds.saturating_add((!self.chosen.is_empty()).into());
        self.armed_at = now();
    }

    fn arm_one(&mut self, Load { tid, cpu, ip }: Load, buffers: &Buffers) -> io::Result<()> {
        let ring = buffers.of_cpu(cpu).ok_or(io::ErrorKind::NotFound)?;
        let probe = Event::open(attrs::probe(ip), Scope::Thread(tid), Some(cpu))?;
        probe.write_to(&ring.event)?;
        self.ids.push(probe.id()?);
        probe.take(HITS)?;
        self.armed.push(probe);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_load_that_overwrites_its_address_is_probed() {
        let lengths = |code: &[u8]| Vec::from_iter(lost_loads(&[&[0x90; 4], code].concat()));
        // mov rax, [rax + 8], which ends with mov eax, [rax + 8]
        assert_eq!(lengths(&[0x48, 0x8b, 0x40, 0x08]), [3, 4]);
        // mov rdx, [rax + 8]; mov [rax + 8], rax; pop rax
        for code in [&[0x48, 0x8b, 0x50, 0x08][..], &[0x48, 0x89, 0x40, 0x08], &[0x58]] {
            assert_eq!(lengths(code), [0; 0]);
        }
    }
}
