//! Names a Java program's methods and objects, by reading the structures of its HotSpot VM.
//!
//! The VM runs on meanwhile, so anything that is read may be stale or garbage. Each step checks
//! what it can, is bounded, and gives up by returning `None`.

mod bytecode;
mod classes;
mod code_cache;
mod collector;
mod heap;
mod memory;
mod methods;
mod numbers;
mod placing;
mod scopes;
mod tables;
mod tenants;
mod vm;

use super::{Clock, Look, Notes, Process};
pub use code_cache::Blob;
use collector::{Collector, Kind};
use heap::Heap;
pub use memory::Memory;
use tables::{Tables, is_library};
use tenants::Tenants;
pub use vm::Vm;

const VERSIONS: [u32; 2] = [17, 21];
const COLLECTORS: [(&str, Option<Kind>); 6] = [
    ("UseG1GC", Some(Kind::G1)),
    ("UseSerialGC", Some(Kind::Serial)),
    ("UseParallelGC", None),
    ("UseZGC", None),
    ("UseShenandoahGC", None),
    ("UseEpsilonGC", None),
];
const SHORT_CLASSES: &str = "UseCompressedClassPointers";
const SHORT_REFERENCES: &str = "UseCompressedOops";
const KNOWN_VMS: &str = "hitm reads HotSpot of JDK 17 and 21";
const KNOWN_HEAPS: &str = "hitm reads the heaps of -XX:+UseG1GC and -XX:+UseSerialGC";
const UNREADABLE: &str = "cannot be identified (its libjvm.so may have been replaced)";

pub struct Jvm {
    tables: Tables,
    /// Absent if its collector is not supported.
    heap: Option<Heap>,
    tenants: Tenants,
}

pub enum Search {
    Found(Box<Jvm>),
    /// It has not yet made its heap and its first classes.
    Starting,
    None,
}

impl Jvm {
    /// The user is told if a process has a VM that cannot be read.
    pub fn find(process: &Process, notes: &mut Notes) -> Search {
        let Some(library) = process.maps.iter().find(|it| is_library(it)) else {
            return Search::None;
        };
        let memory = Memory::new(process);
        let tables = Tables::read(&memory, library);
        let vm = tables.as_ref().and_then(|tables| Vm::new(tables, &memory));
        // One that has ended cannot be read either.
        let mut tell = |message| process.is_alive().then(|| notes.tell(message));
        let heap = match vm {
            Some(vm) if vm.version == 0 || vm.class_of_classes() == Some(0) => {
                return Search::Starting;
            }
            Some(vm) if VERSIONS.contains(&vm.version) => read_heap(&vm).map_err(|kind| {
                tell(format!("Java objects are not named: the JVM has {kind}, and {KNOWN_HEAPS}"))
            }),
            _ => {
                let why = vm.map_or(UNREADABLE.into(), |vm| format!("is of JDK {}", vm.version));
                tell(format!(
                    "Java methods and objects are not named: the JVM {why}, and {KNOWN_VMS}"
                ));
                return Search::None;
            }
        };
        let jvm = |tables| Box::new(Self { tables, heap: heap.ok(), tenants: Tenants::default() });
        tables.map(jvm).map_or(Search::None, Search::Found)
    }

    pub fn vm<'a>(&'a self, memory: &'a Memory<'a>) -> Option<Vm<'a>> {
        Vm::new(&self.tables, memory)
    }

    /// Learns that the objects of the next look are already in their places.
    pub fn count_collections(&mut self, process: &Process, clock: Clock, began: u64) -> Option<()> {
        let memory = Memory::new(process);
        self.tenants
            .see_epoch(&Vm::new(&self.tables, &memory)?, self.heap.as_ref()?, clock, began)
            .map(drop)
    }

    /// Notes the objects at a look's hot addresses. `began` is the time of its first sample.
    pub fn name_objects(&mut self, process: &Process, look: &Look, began: u64, notes: &mut Notes) {
        let memory = Memory::new(process);
        match (Vm::new(&self.tables, &memory), &self.heap) {
            (Some(vm), Some(heap)) if !look.is_last => {
                self.tenants.look(&vm, heap, look, began, notes)
            }
            _ => self.tenants.forget(notes),
        }
    }
}

/// The error says what kind of heap it is instead.
fn read_heap(vm: &Vm) -> Result<Heap, String> {
    let unknown = || "a heap of an unknown kind".to_owned();
    let names =
        [&COLLECTORS.map(|(name, _)| name)[..], &[SHORT_CLASSES, SHORT_REFERENCES]].concat();
    let on = vm.switches_on(&names).ok_or_else(unknown)?;
    let (name, kind) =
        COLLECTORS.into_iter().find(|(name, _)| on.contains(name)).ok_or_else(unknown)?;
    let collector = Collector::new(vm, kind.ok_or(format!("-XX:+{name}"))?).ok_or_else(unknown)?;
    Heap::new(vm, collector, on.contains(SHORT_CLASSES), on.contains(SHORT_REFERENCES))
        .ok_or_else(unknown)
}
