//! Where runtimes put what they learn.

use std::collections::HashSet;
use std::sync::mpsc::Sender;

use hitm_recording::objects::ObjectNote;

use crate::timer::note_record;

pub enum Learnt {
    Record(Vec<u8>),
    Message(String),
}

pub struct Notes {
    recorder: Sender<Learnt>,
    /// How many more bytes the file can spare.
    room: u64,
    told: HashSet<String>,
}

impl Notes {
    pub(super) fn new(recorder: Sender<Learnt>, room: u64) -> Self {
        Self { recorder, room, told: HashSet::new() }
    }

    /// Adds a note to the recording, unless it is too long for a record or for the room that is left.
    pub fn add(&mut self, kind: u32, payload: &[u8]) -> bool {
        let record = note_record(kind, payload);
        let len = record.len() as u64;
        let fits = len <= self.room.min(u16::MAX.into());
        self.room -= if fits { len } else { 0 };
        fits && self.recorder.send(Learnt::Record(record)).is_ok()
    }

    pub fn room(&self) -> u64 {
        self.room
    }

    pub fn object(&mut self, note: &ObjectNote) -> bool {
        self.add(ObjectNote::KIND, &note.to_bytes())
    }

    /// Tells the user, once, why something will have no names.
    pub fn tell(&mut self, message: String) {
        if self.told.insert(message.clone()) {
            _ = self.recorder.send(Learnt::Message(message));
        }
    }
}
