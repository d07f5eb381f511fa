//! The tables in which HotSpot describes its own structures to debuggers.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use hitm_recording::Pid;
use hitm_symbols::exports_of;

use super::memory::Memory;
use crate::live::process::Region;

/// Each table has about a thousand. More mean that its end was overwritten.
const MOST_ENTRIES: u64 = 10_000;

/// By `Type::field`: a field's offset, or a static one's address. By `Type`: its size. By any other
/// name: a constant.
pub struct Tables(HashMap<String, u64>);

/// Whether a region is the start of HotSpot's library.
pub fn is_library(region: &Region) -> bool {
    region.offset == 0 && region.file_name_starts_with("libjvm.so")
}

/// Opens the very file that is mapped, which an upgrade may have replaced.
fn open(pid: Pid, library: &Region) -> Option<File> {
    let (process, range) = (Path::new("/proc").join(pid.to_string()), &library.range);
    let places = [
        process.join("root").join(library.name.strip_prefix("/").ok()?),
        process.join(format!("map_files/{:x}-{:x}", range.start, range.end)),
    ];
    let is_mapped = |place: &_| std::fs::metadata(place).is_ok_and(|it| it.ino() == library.inode);
    let place = places.into_iter().find(is_mapped)?;
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(place).ok()
}

impl Tables {
    pub fn read(memory: &Memory, library: &Region) -> Option<Self> {
        let exports = exports_of(open(memory.process.pid, library)?)?;
        let exported = |name: String| {
            memory
                .at::<u64>(library.range.start.checked_add(exports(&format!("gHotSpotVM{name}"))?)?)
        };
        // The entries of a table, as the addresses of some of their columns. The first is a name.
        let entries = |table: &str, columns: &[&str]| {
            let start = exported(format!("{table}s"))?;
            let stride = exported(format!("{table}EntryArrayStride"))?;
            let offsets = columns.iter().map(|it| exported(format!("{table}Entry{it}Offset")));
            let offsets = offsets.collect::<Option<Vec<u64>>>()?;
            let starts = (0..MOST_ENTRIES).map(|n| start.wrapping_add(n.wrapping_mul(stride)));
            let rows =
                starts.map(|at| Vec::from_iter(offsets.iter().map(|&it| at.wrapping_add(it))));
            Some(Vec::from_iter(
                rows.take_while(|row| memory.at::<u64>(row[0]).is_some_and(|it| it != 0)),
            ))
        };
        let text = |pointer| memory.c_string(memory.at(pointer)?);
        let mut all = HashMap::new();
        for row in entries("Struct", &["TypeName", "FieldName", "IsStatic", "Offset", "Address"])? {
            let place = if memory.at::<u32>(row[2])? == 0 { row[3] } else { row[4] };
            all.insert(format!("{}::{}", text(row[0])?, text(row[1])?), memory.at(place)?);
        }
        for row in entries("Type", &["TypeName", "Size"])? {
            all.insert(text(row[0])?, memory.at(row[1])?);
        }
        for row in entries("IntConstant", &["Name", "Value"])? {
            all.insert(text(row[0])?, memory.at::<u32>(row[1])?.into());
        }
        Some(Self(all))
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }
}
