//! From the kernel's records to the file's.

use std::collections::HashSet;
use std::{io, process};

use hitm_recording::timer::LiveSample;

use super::file::records::{self, Kind, PROBE_ID, Record, TIMER_ID};
use super::overhead::Activity;
use super::schedule::Schedule;
use super::target::binaries::Binaries;
use super::target::existing;
use super::target::probes::Probes;
use super::target::thread_bases::ThreadBases;

pub struct Intake {
    pub binaries: Binaries,
    pub probes: Probes,
    bases: ThreadBases,
    /// Processes whose binaries are secured only once they run. Most of a machine's never do.
    dormant: HashSet<u32>,
    own_pid: u32,
    /// What happened since this was last taken.
    pub activity: Activity,
    /// The samples of user code and the probes' hits since then.
    pub live: Vec<LiveSample>,
    /// The bytes of records that no thinning removes.
    pub lasting_bytes: u64,
}

/// Whether the file is to hold a record that it has. A burst's note is brought up to date.
pub fn survives(record: &mut Record, schedule: &Schedule) -> bool {
    match record.kind() {
        Kind::Sample if record.sample_id() == PROBE_ID => {
            schedule.follows_burst(record.origin().time)
        }
        Kind::Sample | Kind::SwitchIn | Kind::SwitchOut => {
            schedule.burst_at(record.origin().time).is_some()
        }
        Kind::Burst => {
            let burst = schedule.burst_at(record.burst_start());
            burst.inspect(|times| record.set_burst_end(times.end)).is_some()
        }
        _ => true,
    }
}

impl Intake {
    pub fn new() -> io::Result<Self> {
        let (probes, bases, dormant, activity, live) = Default::default();
        let (binaries, own_pid) = (Binaries::new()?, process::id());
        Ok(Self { binaries, probes, bases, dormant, own_pid, activity, live, lasting_bytes: 0 })
    }

    /// The records of a process that was there before the recording.
    pub fn describe(&mut self, pid: u32, is_dormant: bool) -> Vec<u8> {
        let mut described = existing::process(pid);
        let mappings = records::split(&mut described).filter(|it| it.kind() == Kind::Mapping);
        let (code, data): (Vec<_>, Vec<_>) = mappings.partition(Record::maps_code);
        for mut mapping in code.into_iter().chain(data) {
            self.binaries.identify(&mut mapping);
            if !is_dormant {
                self.binaries.secure(&mapping);
            }
        }
        self.dormant.extend(is_dormant.then_some(pid));
        described
    }

    /// Adds to `kept` what the file is to hold of one CPU's records.
    pub fn take(&mut self, bytes: &mut [u8], schedule: &Schedule, kept: &mut Vec<u8>) {
        let mut switched_in = None;
        for mut record in records::split(bytes) {
            let (kind, origin) = (record.kind(), record.origin());
            // Process 0 is the idle task, or any outside this pid namespace. -1 has all but ended.
            if kind != Kind::Lost && [0, u32::MAX, self.own_pid].contains(&origin.pid) {
                continue;
            }
            let is_probe = kind == Kind::Sample && self.probes.owns(record.sample_id());
            record.set_id(if is_probe { PROBE_ID } else { TIMER_ID });
            if !survives(&mut record, schedule) {
                switched_in = None;
                continue;
            }
            if matches!(kind, Kind::Sample | Kind::Fork) && self.dormant.remove(&origin.pid) {
                self.describe(origin.pid, false);
            }
            match kind {
                Kind::Sample if is_probe => self.live.extend(record.live_sample()),
                Kind::Sample => {
                    self.take_sample(record, kept);
                    continue;
                }
                Kind::SwitchIn | Kind::SwitchOut => {
                    self.activity.switches += 1;
                    let since = switched_in.take().filter(|_| kind == Kind::SwitchOut);
                    self.activity.running += since.map_or(0, |it| origin.time.saturating_sub(it));
                    switched_in = (kind == Kind::SwitchIn).then_some(origin.time);
                }
                _ => self.take_side_band(&mut record),
            }
            kept.extend_from_slice(record.bytes());
        }
    }

    fn take_sample(&mut self, mut sample: Record, kept: &mut Vec<u8>) {
        let origin = sample.origin();
        self.activity.samples += 1;
        if sample.is_user_code() {
            self.probes.count(origin, sample.sample_ip());
            self.live.extend(sample.live_sample());
            if let Some(base) = self.bases.new_base(origin.tid) {
                let note = records::thread_base(origin, base);
                self.lasting_bytes += note.len() as u64;
                kept.extend(note);
            }
        }
        sample.copy_sample(kept);
    }

    fn take_side_band(&mut self, record: &mut Record) {
        self.lasting_bytes += record.bytes().len() as u64;
        match record.kind() {
            Kind::Mapping => {
                self.binaries.identify(record);
                self.binaries.secure(record);
                // A thread that is still loading its C library had no base to give.
                if record.maps_code() {
                    self.bases.forget(record.origin().tid);
                }
            }
            Kind::Exec | Kind::Exit => self.bases.forget(record.origin().tid),
            _ => {}
        }
    }
}
