//! The layout of the records that the recorder looks into, changes or makes.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hitm_recording::timer::LiveSample;
use hitm_recording::{Nanos, Pid, Tid};
use hitm_symbols::module::BuildId;
use perf_event_open_sys::bindings as abi;

use crate::timer::kernel::attrs::REGISTERS;

/// The IDs of the file's two events. The kernel's own differ for each thread and CPU.
pub const TIMER_ID: u64 = 1;
pub const PROBE_ID: u64 = 2;

pub const USER: u16 = abi::PERF_RECORD_MISC_USER as u16;
pub const KERNEL: u16 = abi::PERF_RECORD_MISC_KERNEL as u16;
const HAS_BUILD_ID: u16 = abi::PERF_RECORD_MISC_MMAP_BUILD_ID as u16;
pub const LONGEST_BUILD_ID: usize = 20;

/// perf has no more use for this type, and skips it if it is long enough. It holds hitm's notes.
const NOTE: u32 = 65;
const NOTE_SIZE: usize = 80;
const NOTE_MAGIC: &[u8] = b"HITMNOTE";
const NOTE_VERSION: u32 = 1;
const BURST_NOTE: u32 = 1;
const THREAD_BASE_NOTE: u32 = 2;
/// It lets perf sort what came before, instead of holding the whole file.
const FINISHED_ROUND: u32 = 68;

const HEADER_SIZE: usize = 8;
/// The thread, time, CPU and ID at the end of the kernel's records other than samples.
const TRAILER_SIZE: usize = 32;

/// Offsets in a sample.
mod sample {
    pub const ID: usize = 8;
    pub const IP: usize = 16;
    pub const TASK: usize = 24;
    pub const REGISTERS: usize = 48;
}

/// Offsets in a mapping's record.
mod mapping {
    pub const START: usize = 16;
    pub const IDENTITY: usize = 40;
    pub const PROTECTION: usize = 64;
    pub const NAME: usize = 72;
}

/// Offsets in a note.
mod note {
    pub const KIND: usize = 20;
    pub const PAYLOAD: usize = 24;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sample,
    SwitchIn,
    SwitchOut,
    Mapping,
    Fork,
    Exit,
    Exec,
    Lost,
    Burst,
    Round,
    Other,
}

/// Where and when the kernel made a record.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub cpu: u32,
}

/// How a mapping's record tells its file from others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    Build(BuildId),
    Inode { device: [u32; 2], inode: u64, generation: u64 },
}

pub struct Record<'a>(&'a mut [u8]);

/// The whole records at the start of some bytes.
pub fn split(mut bytes: &mut [u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let len = u16::from_ne_bytes(*bytes.get(6..)?.first_chunk()?).into();
        (HEADER_SIZE..=bytes.len())
            .contains(&len)
            .then(|| bytes.split_off_mut(..len).map(Record))?
    })
}

impl Record<'_> {
    pub fn bytes(&self) -> &[u8] {
        self.0
    }

    fn array<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("the record's type has the field")
    }

    fn u32(&self, at: usize) -> u32 {
        u32::from_ne_bytes(self.array(at))
    }

    fn u64(&self, at: usize) -> u64 {
        u64::from_ne_bytes(self.array(at))
    }

    fn set(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..at + bytes.len()].copy_from_slice(bytes);
    }

    fn misc(&self) -> u16 {
        u16::from_ne_bytes(self.array(4))
    }

    pub fn kind(&self) -> Kind {
        let has = |flag: u32| u32::from(self.misc()) & flag != 0;
        match self.u32(0) {
            abi::PERF_RECORD_SAMPLE => Kind::Sample,
            abi::PERF_RECORD_SWITCH | abi::PERF_RECORD_SWITCH_CPU_WIDE => {
                if has(abi::PERF_RECORD_MISC_SWITCH_OUT) { Kind::SwitchOut } else { Kind::SwitchIn }
            }
            abi::PERF_RECORD_MMAP2 => Kind::Mapping,
            abi::PERF_RECORD_FORK => Kind::Fork,
            abi::PERF_RECORD_EXIT => Kind::Exit,
            abi::PERF_RECORD_COMM if has(abi::PERF_RECORD_MISC_COMM_EXEC) => Kind::Exec,
            abi::PERF_RECORD_LOST => Kind::Lost,
            NOTE if self.u32(note::KIND) == BURST_NOTE => Kind::Burst,
            FINISHED_ROUND => Kind::Round,
            _ => Kind::Other,
        }
    }

    pub fn is_user_code(&self) -> bool {
        u32::from(self.misc()) & abi::PERF_RECORD_MISC_CPUMODE_MASK == u32::from(USER)
    }

    /// For one of the kernel's records.
    pub fn origin(&self) -> Origin {
        let is_sample = self.kind() == Kind::Sample;
        let at = if is_sample { sample::TASK } else { self.0.len() - TRAILER_SIZE };
        let (pid, tid) = (self.u32(at), self.u32(at + 4));
        Origin { pid, tid, time: self.u64(at + 8), cpu: self.u32(at + 16) }
    }

    /// Makes one of the kernel's records that of an event of the file.
    pub fn set_id(&mut self, id: u64) {
        let at = if self.kind() == Kind::Sample { sample::ID } else { self.0.len() - 8 };
        self.set(at, &id.to_ne_bytes());
        if self.kind() == Kind::Lost {
            self.set(HEADER_SIZE, &id.to_ne_bytes());
        }
    }

    pub fn sample_id(&self) -> u64 {
        self.u64(sample::ID)
    }

    pub fn sample_ip(&self) -> u64 {
        self.u64(sample::IP)
    }

    /// For a sample of user code.
    pub fn live_sample(&self) -> Option<LiveSample> {
        let (Origin { pid, tid, time, .. }, ip) = (self.origin(), self.sample_ip());
        let registers = &self.0[sample::REGISTERS..];
        LiveSample::new((Pid(pid), Tid(tid)), Nanos(time), ip, REGISTERS, registers)
    }

    /// Adds a timer's sample to `to`. In user code the interrupted registers are the user's again,
    /// and are left out. Room for more stack than there was holds older records, and is cleared.
    pub fn copy_sample(&mut self, to: &mut Vec<u8>) {
        let register_bytes = 8 * REGISTERS.count_ones() as usize;
        let has_registers = self.u64(sample::REGISTERS) != 0;
        let stack = sample::REGISTERS + 8 + if has_registers { register_bytes } else { 0 };
        let mut end = stack + 8;
        if let room @ 1.. = self.u64(stack) as usize {
            let filled = self.u64(end + room) as usize;
            self.0[end + filled..end + room].fill(0);
            end += room + 8;
        }
        let mut len = self.0.len();
        if self.is_user_code() && end < len {
            len = end + 8;
            self.set(end, &[0; 8]);
            self.set(6, &(len as u16).to_ne_bytes());
        }
        to.extend_from_slice(&self.0[..len]);
    }

    /// The thread that a fork made.
    pub fn forked_thread(&self) -> u32 {
        self.u32(HEADER_SIZE + 8)
    }

    pub fn mapped_range(&self) -> Range<u64> {
        let start = self.u64(mapping::START);
        start..start.wrapping_add(self.u64(mapping::START + 8))
    }

    pub fn maps_code(&self) -> bool {
        self.u32(mapping::PROTECTION) & libc::PROT_EXEC as u32 != 0
    }

    pub fn mapped_name(&self) -> &Path {
        let name = self.0[mapping::NAME..].split(|&byte| byte == 0).next();
        OsStr::from_bytes(name.unwrap_or_default()).as_ref()
    }

    pub fn mapped_identity(&self) -> Identity {
        let at = mapping::IDENTITY;
        if self.misc() & HAS_BUILD_ID != 0 {
            return Identity::Build(BuildId(self.0[at + 4..][..self.0[at].into()].into()));
        }
        let device = [self.u32(at), self.u32(at + 4)];
        Identity::Inode { device, inode: self.u64(at + 8), generation: self.u64(at + 16) }
    }

    pub fn set_build_id(&mut self, id: &BuildId) {
        self.set(4, &(self.misc() | HAS_BUILD_ID).to_ne_bytes());
        self.set(mapping::IDENTITY, &[0; 24]);
        self.set(mapping::IDENTITY, &[id.0.len() as u8]);
        self.set(mapping::IDENTITY + 4, &id.0);
    }

    pub fn burst_start(&self) -> u64 {
        self.u64(note::PAYLOAD)
    }

    pub fn set_burst_end(&mut self, end: u64) {
        self.set(note::PAYLOAD + 8, &end.to_ne_bytes());
    }
}

/// Text with its terminating zero, in whole words.
pub fn padded(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    bytes
}

pub fn record(kind: u32, misc: u16, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    let len = (HEADER_SIZE + body.len()) as u16;
    [&kind.to_ne_bytes()[..], &misc.to_ne_bytes(), &len.to_ne_bytes(), &body].concat()
}

/// A record as the kernel would have made it, had it been recording since time 0.
fn made_up(kind: u32, misc: u16, pid: u32, tid: u32, fields: &[&[u8]]) -> Vec<u8> {
    let task = [pid, tid].map(u32::to_ne_bytes).concat();
    record(kind, misc, &[&task, &fields.concat(), &task, &[0; 16], &TIMER_ID.to_ne_bytes()])
}

pub fn thread_name(pid: u32, tid: u32, name: &[u8]) -> Vec<u8> {
    made_up(abi::PERF_RECORD_COMM, USER, pid, tid, &[&padded(name)])
}

/// A mapping that was there before the recording.
#[derive(Debug, Default, PartialEq)]
pub struct Mapping<'a> {
    pub range: Range<u64>,
    pub offset: u64,
    pub device: [u32; 2],
    pub inode: u64,
    pub protection: i32,
    pub is_shared: bool,
    pub name: &'a [u8],
}

impl Mapping<'_> {
    /// Its record, for a process or else for the kernel.
    pub fn record(&self, pid: Option<u32>) -> Vec<u8> {
        let mut misc = if pid.is_some() { USER } else { KERNEL };
        if self.protection & libc::PROT_EXEC == 0 {
            misc |= abi::PERF_RECORD_MISC_MMAP_DATA as u16;
        }
        let sharing = if self.is_shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
        let Range { start, end } = self.range;
        let fields: [&[u8]; _] = [
            &[start, end - start, self.offset].map(u64::to_ne_bytes).concat(),
            &self.device.map(u32::to_ne_bytes).concat(),
            &[self.inode, 0].map(u64::to_ne_bytes).concat(),
            &[self.protection, sharing].map(i32::to_ne_bytes).concat(),
            &padded(self.name),
        ];
        made_up(abi::PERF_RECORD_MMAP2, misc, pid.unwrap_or(u32::MAX), pid.unwrap_or(0), &fields)
    }
}

/// A record that perf skips. The caller must see to it that its length fits the header.
pub fn note(kind: u32, payload: &[u8]) -> Vec<u8> {
    let mut body = [NOTE_MAGIC, &NOTE_VERSION.to_ne_bytes(), &kind.to_ne_bytes(), payload].concat();
    body.resize(body.len().next_multiple_of(8).max(NOTE_SIZE - HEADER_SIZE), 0);
    record(NOTE, 0, &[&body])
}

/// Says that every thread was sampled for these nanoseconds.
pub fn burst(times: &Range<u64>) -> Vec<u8> {
    note(BURST_NOTE, &[times.start, times.end].map(u64::to_ne_bytes).concat())
}

/// Says where the thread that was sampled has its thread-local storage.
pub fn thread_base(sample: Origin, base: u64) -> Vec<u8> {
    let task = [sample.pid, sample.tid].map(u32::to_ne_bytes).concat();
    note(THREAD_BASE_NOTE, &[task, [sample.time, base].map(u64::to_ne_bytes).concat()].concat())
}

pub fn finished_round() -> Vec<u8> {
    record(FINISHED_ROUND, 0, &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copied(misc: u16) -> Vec<u8> {
        let registers = [&2_u64.to_ne_bytes()[..], &vec![7; 8 * REGISTERS.count_ones() as usize]];
        let stack: [&[u8]; _] = [&16_u64.to_ne_bytes(), b"stack...older...", &8_u64.to_ne_bytes()];
        let fields = [&[0; 40][..], &registers.concat(), &stack.concat(), &registers.concat()];
        let (mut sample, mut copy) = (record(abi::PERF_RECORD_SAMPLE, misc, &fields), Vec::new());
        split(&mut sample).for_each(|mut sample| sample.copy_sample(&mut copy));
        assert_eq!(split(&mut copy.clone()).map(|it| it.0.len()).sum::<usize>(), copy.len());
        copy
    }

    #[test]
    fn a_sample_keeps_neither_stale_bytes_nor_the_same_registers_twice() {
        let [user, kernel] = [USER, KERNEL].map(copied);
        let end = [&b"stack..."[..], &[0; 8], &8_u64.to_ne_bytes(), &[0; 8]].concat();
        assert!(user.ends_with(&end));
        assert_eq!(kernel.len() - user.len(), 8 * REGISTERS.count_ones() as usize);
    }
}
