//! Side-band records as they are collected, in file order and with their strings shared.

use std::ffi::OsStr;

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use hashbrown::HashMap;

use super::objects::Objects;
use super::{Mapping, Region};
use crate::interner::Interner;
use crate::module::{BuildId, KERNEL_NAME, Module, ModuleId, ModuleKind};

use crate::{Nanos, Pid, Tid};

/// A file, as the kernel identifies it.
#[derive(Clone, Copy)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
    /// Tells apart files that reuse an inode. It is 0 in records that perf made from /proc.
    pub generation: u64,
}

pub(crate) struct MapRecord<'a> {
    pub pid: Pid,
    pub is_kernel: bool,
    pub range: Range<u64>,
    pub offset: u64,
    pub name: &'a [u8],
    pub file: Option<FileId>,
    pub build_id: Option<&'a [u8]>,
    pub prot: u8,
    pub writable: bool,
    pub executable: bool,
    pub shared: bool,
}

impl MapRecord<'_> {
    pub(super) fn is_anonymous(&self) -> bool {
        let names: [&[u8]; 6] =
            [b"//anon", b"[heap]", b"[stack", b"[anon", b"/dev/zero", b"/anon_hugepage"];
        self.name.is_empty() || names.iter().any(|name| self.name.starts_with(name))
    }
}

pub(crate) enum Change {
    Name {
        pid: Pid,
        tid: Tid,
        name: u32,
        exec: bool,
    },
    Fork {
        pid: Pid,
        tid: Tid,
        parent_pid: Pid,
        parent_tid: Tid,
        inherits: bool,
    },
    /// The mapping is at this position in the list. The kernel's have no pid.
    Map {
        pid: Option<Pid>,
        position: u32,
    },
}

#[derive(Default)]
pub(crate) struct History {
    pub(super) changes: Vec<(Nanos, Change)>,
    pub(super) mappings: Vec<Mapping>,
    pub(super) modules: Interner<Module>,
    pub(super) thread_names: Interner<Vec<u8>>,
    /// The process of each thread that some record mentions in passing.
    pub(super) met: HashMap<Tid, Pid>,
    last_execs: HashMap<Pid, Nanos>,
    pub(super) objects: Objects,
}

impl History {
    pub fn push(&mut self, time: Nanos, change: Change) {
        if let Change::Name { pid, exec: true, .. } = change {
            self.last_execs.insert(pid, time);
        }
        self.changes.push((time, change));
    }

    pub fn thread_name(&mut self, name: &[u8]) -> u32 {
        self.thread_names.number(name.to_vec())
    }

    pub fn meet(&mut self, pid: Pid, tid: Tid) {
        if pid != Pid::UNKNOWN && tid != Tid::UNKNOWN {
            self.met.entry(tid).or_insert(pid);
        }
    }

    pub fn map(&mut self, time: Nanos, record: &MapRecord) {
        let module = module_of(record);
        let is_absolute = module.kind != ModuleKind::File;
        let module = ModuleId(self.modules.number(module));
        let mapping = Mapping {
            range: record.range.clone(),
            offset: record.offset,
            since: time,
            module,
            region: Region(self.mappings.len() as u32),
            shared: record.shared && !record.is_kernel,
            executable: record.executable,
            // The kernel's one record covers its data as well as its text.
            writable: record.writable || record.is_kernel,
            is_absolute,
            prot: record.prot,
            object: self.objects.of(record, module, &self.modules),
        };
        let pid = (!record.is_kernel).then_some(record.pid);
        // A record without a time describes the program that was running when it was written.
        let time = if time == Nanos(0) {
            self.last_execs.get(&record.pid).copied().unwrap_or(time)
        } else {
            time
        };
        self.push(time, Change::Map { pid, position: self.mappings.len() as u32 });
        self.mappings.push(mapping);
    }
}

fn module_of(record: &MapRecord) -> Module {
    let (name, kind) = match record.name.strip_prefix(KERNEL_NAME) {
        Some(symbol) if record.is_kernel => {
            let symbol =
                if symbol.is_empty() { "_text".into() } else { String::from_utf8_lossy(symbol) };
            // With kernel addresses restricted, perf records 0.
            let anchor = (record.offset != 0).then(|| (symbol.into_owned(), record.offset));
            (KERNEL_NAME, ModuleKind::Kernel { anchor })
        }
        _ if record.is_kernel => {
            (record.name, ModuleKind::KernelModule { start: record.range.start })
        }
        _ if record.executable && record.is_anonymous() => {
            (record.name, ModuleKind::Jit { pid: record.pid.0 })
        }
        _ => (record.name, ModuleKind::File),
    };
    let build_id = record.build_id.map(|id| BuildId(id.to_vec()));
    Module { path: OsStr::from_bytes(name).into(), build_id, kind }
}
