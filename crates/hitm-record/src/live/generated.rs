//! Copies the code that a runtime has generated, since no file holds it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use hitm_recording::{CodeNote, PAGE_SIZE};
use hitm_symbols::jit::CodeCopy;

use super::hotspot::{Blob, Jvm, Memory, Search, Vm};
use super::{Clock, Look, Notes, Process, Region, Runtime};

/// Samples are counted, and code is compared, in aligned spots of this size.
const SPOT: u64 = 128;
const LEAST_SAMPLES: u32 = 2;
const MOST_SPOTS: usize = 1 << 14;
/// A copy is of one page, or of so much of a function whose bounds are known.
const LARGEST_PART: u64 = 16 << 10;
/// It has this much more on either side, for the jumps from there.
const MARGIN: u64 = 2 << 10;
/// A copy stands for samples up to so many nanoseconds before it.
const LONGEST_WAIT: u64 = 1_000_000_000;
/// One that has samples is compared with the process this often.
const CHECK_INTERVAL: u64 = 100_000_000;
/// This part of the room for notes is left for objects.
const PART_LEFT: u64 = 4;

/// Some code that has been noted, and is taken to be there still.
struct Piece {
    addresses: Range<u64>,
    origin: Origin,
    checked: u64,
    /// Those that were sampled since then.
    spots: Vec<u64>,
}

/// How to tell whether it has been replaced.
enum Origin {
    /// A JVM patches its methods' calls, but numbers each compilation.
    Blob(Blob),
    Bytes(CodeCopy),
}

/// Samples in code that has no copy.
struct Spot {
    samples: u32,
    ip: u64,
    since: u64,
}

#[derive(Default)]
pub struct GeneratedCode {
    /// The time of the first sample in generated code, and the room for notes then.
    began: Option<(u64, u64)>,
    /// It is looked for at the first sample in generated code.
    jvm: Option<Option<Box<Jvm>>>,
    /// By start. They do not overlap.
    pieces: BTreeMap<u64, Piece>,
    waiting: HashMap<u64, Spot>,
    /// No copy holds from before this, when one was last seen that has since been replaced.
    floor: u64,
}

impl Runtime for GeneratedCode {
    fn look(&mut self, process: &Process, look: &Look, notes: &mut Notes) {
        let is_inside =
            |&(ip, _): &(u64, u64)| process.region(ip).is_some_and(Region::is_generated_code);
        let samples = Vec::from_iter(look.code.iter().copied().filter(is_inside));
        // Other samples may be of the program that this one has replaced.
        let first = samples.iter().map(|&(_, time)| time).min();
        self.began = self.began.or(first.map(|first| (first, notes.room())));
        let Some((began, room)) = self.began else { return };
        let mut jvm = match self.jvm.take() {
            Some(known) => known,
            None => match Jvm::find(process, notes) {
                Search::Found(jvm) => Some(jvm),
                Search::Starting => return,
                Search::None => None,
            },
        };
        let memory = Memory::new(process);
        let vm = jvm.as_ref().and_then(|jvm| jvm.vm(&memory));
        self.check(process, vm.as_ref(), &samples, look, notes);
        self.count(&samples);
        let mut hot =
            Vec::from_iter(self.waiting.extract_if(|_, spot| spot.samples >= LEAST_SAMPLES));
        hot.sort_unstable_by_key(|(at, spot)| (Reverse(spot.samples), *at));
        let mut has_copied = false;
        for (at, mut spot) in hot {
            if self.piece_at(spot.ip).is_some() || notes.room() < room / PART_LEFT {
                continue;
            }
            // Without the hottest code, no address is known and so no object is of use.
            if has_copied && !look.has_spare_time() {
                self.waiting.insert(at, spot);
                continue;
            }
            spot.since = spot.since.min(first.unwrap_or(look.now));
            self.copy(process, vm.as_ref(), &spot, look, notes);
            has_copied = true;
        }
        jvm.iter_mut().for_each(|jvm| jvm.name_objects(process, look, began, notes));
        self.jvm = Some(jvm);
    }

    fn glance(&mut self, process: &Process, clock: Clock) {
        if let (Some(Some(jvm)), Some((began, _))) = (&mut self.jvm, self.began) {
            jvm.count_collections(process, clock, began);
        }
    }
}

impl GeneratedCode {
    fn piece_at(&mut self, ip: u64) -> Option<&mut Piece> {
        self.pieces.range_mut(..=ip).next_back().map(|it| it.1).filter(|it| ip < it.addresses.end)
    }

    /// Ends the copies of sampled code that has been replaced.
    fn check(
        &mut self,
        process: &Process,
        vm: Option<&Vm>,
        samples: &[(u64, u64)],
        look: &Look,
        notes: &mut Notes,
    ) {
        let mut due = Vec::new();
        for &(ip, _) in samples {
            let Some(piece) = self.piece_at(ip) else { continue };
            if !piece.spots.contains(&(ip / SPOT)) {
                piece.spots.push(ip / SPOT);
            }
            due.extend(
                (look.now >= piece.checked + CHECK_INTERVAL).then_some(piece.addresses.start),
            );
        }
        due.sort_unstable();
        due.dedup();
        for start in due {
            let Some(piece) = self.pieces.get_mut(&start) else { continue };
            if piece.is_there(process, vm) {
                (piece.checked, piece.spots) = (look.now, Vec::new());
            } else if process.is_alive() {
                self.end(process, start, notes);
            }
        }
    }

    fn end(&mut self, process: &Process, start: u64, notes: &mut Notes) {
        if let Some(Piece { addresses, checked, .. }) = self.pieces.remove(&start) {
            self.floor = self.floor.max(checked);
            write(&CodeNote { pid: process.pid.0, since: checked, addresses, copy: None }, notes);
        }
    }

    fn count(&mut self, samples: &[(u64, u64)]) {
        if self.waiting.len() > MOST_SPOTS {
            self.waiting.clear();
        }
        for &(ip, time) in samples {
            if self.piece_at(ip).is_none() {
                let spot =
                    self.waiting.entry(ip / SPOT).or_insert(Spot { samples: 0, ip, since: time });
                (spot.samples, spot.since) = (spot.samples.saturating_add(1), spot.since.min(time));
            }
        }
    }

    fn copy(
        &mut self,
        process: &Process,
        vm: Option<&Vm>,
        spot: &Spot,
        look: &Look,
        notes: &mut Notes,
    ) -> Option<()> {
        // Another runtime can share a process with a JVM.
        let blob = match vm.filter(|vm| vm.code_cache().is_some_and(|it| it.contains(&spot.ip))) {
            Some(vm) => Some(vm.blob_at(spot.ip)?),
            None => None,
        };
        let (whole, size) = match &blob {
            Some(blob) if blob.is_interpreter() => (blob.code.clone(), u64::MAX),
            Some(blob) => (blob.code.clone(), LARGEST_PART),
            None => (process.region(spot.ip)?.range.clone(), PAGE_SIZE),
        };
        let start = spot.ip - (spot.ip - whole.start) % size;
        let addresses = start..whole.end.min(start.saturating_add(size));
        let start = whole.start.max(start.saturating_sub(MARGIN));
        let mut copy = CodeCopy { start, ..CodeCopy::default() };
        // An interpreter gets only its name. One instruction of it serves all methods, and its
        // extra accesses last only until they are compiled.
        if !blob.as_ref().is_some_and(Blob::is_interpreter) {
            copy.bytes =
                vec![0; (whole.end.min(addresses.end.saturating_add(MARGIN)) - start) as usize];
            process.read(start, &mut copy.bytes)?;
        }
        let origin = match vm.zip(blob) {
            Some((vm, blob)) => {
                vm.name_code(&blob, &addresses, &mut copy).map(|()| Origin::Blob(blob))?
            }
            None => Origin::Bytes(copy.clone()),
        };
        while let Some((&start, last)) = self.pieces.range(..addresses.end).next_back()
            && last.addresses.end > addresses.start
        {
            self.end(process, start, notes);
        }
        // Its other spots may have been sampled first.
        let others = self.waiting.extract_if(|_, other| addresses.contains(&other.ip));
        let since = others.map(|(_, other)| other.since).fold(spot.since, u64::min);
        let since = since.max(look.now.saturating_sub(LONGEST_WAIT)).max(self.floor);
        let mut note = CodeNote { pid: process.pid.0, since, addresses, copy: Some(copy) };
        if !write(&note, notes) {
            // Without its lines, it fits a record.
            let CodeCopy { start, bytes, function, .. } = note.copy.take()?;
            note.copy = Some(CodeCopy { start, bytes, function, ..CodeCopy::default() });
            write(&note, notes);
        }
        let piece =
            Piece { addresses: note.addresses, origin, checked: look.now, spots: Vec::new() };
        self.pieces.insert(piece.addresses.start, piece);
        Some(())
    }
}

fn write(note: &CodeNote, notes: &mut Notes) -> bool {
    note.to_bytes().is_some_and(|bytes| notes.add(CodeNote::KIND, &bytes))
}

impl Piece {
    fn is_there(&self, process: &Process, vm: Option<&Vm>) -> bool {
        match &self.origin {
            Origin::Blob(blob) => {
                vm.and_then(|vm| vm.blob_at(self.addresses.start)).as_ref() == Some(blob)
            }
            // The rest of its page may be filled with other functions meanwhile.
            Origin::Bytes(copy) => self.spots.iter().all(|spot| {
                let mut bytes = [0; SPOT as usize];
                process.read(spot * SPOT, &mut bytes).is_some()
                    && copy.bytes_at(spot * SPOT).is_some_and(|old| old.starts_with(&bytes))
            }),
        }
    }
}
