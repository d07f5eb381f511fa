//! The records that are no samples, in perf's words.

use std::fmt::Write;

use hitm_recording::Nanos;
use hitm_recording::container::{Fields, RecordHeader, RecordKind, misc, until_nul};
use hitm_recording::timeline::Space;
use hitm_support::text::printable;
use hitm_symbols::Symbol;

use crate::layout::cell::hex;
use crate::names::code::CodeNames;

const SWITCH_PREEMPTED: u16 = 1 << 14;
/// In the kernel's order.
const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

/// The lines for a record whose own fields are `from`. `None` means that it is malformed.
pub(super) fn describe(header: RecordHeader, from: Fields, names: &CodeNames) -> Option<String> {
    let details = match header.kind() {
        RecordKind::MMAP | RecordKind::MMAP2 => mapping(header, from),
        RecordKind::COMM => command(header, from),
        RecordKind::FORK | RecordKind::EXIT => {
            let [pid, parent_pid, tid, parent_tid] = ids(&mut { from })?;
            Some(format!("({pid}:{tid}):({parent_pid}:{parent_tid})"))
        }
        RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE => switch(header, from),
        RecordKind::LOST => Some(format!(" lost {}", Fields(from.0.get(8..)?).u64()?)),
        RecordKind::NAMESPACES => namespaces(from),
        RecordKind::CGROUP => {
            Some(format!(" cgroup: {} {}", { from }.u64()?, name(from.0.get(8..)?)))
        }
        RecordKind::KSYMBOL => kernel_symbol(from),
        RecordKind::BPF_EVENT => bpf_event(from),
        RecordKind::BPF_METADATA => bpf_metadata(from),
        RecordKind::TEXT_POKE => text_poke(from, names),
        _ => Some(String::new()),
    };
    Some(format!("PERF_RECORD_{}{}\n", header.kind().name()?, details?))
}

/// Process and thread IDs, which perf prints as signed.
fn ids<const N: usize>(from: &mut Fields) -> Option<[i32; N]> {
    from.read::<[[u8; 4]; N]>().map(|ids| ids.map(i32::from_le_bytes))
}

fn half(from: &mut Fields) -> Option<u16> {
    from.read().map(u16::from_le_bytes)
}

fn name(bytes: &[u8]) -> String {
    printable(until_nul(bytes))
}

fn mapping(header: RecordHeader, mut from: Fields) -> Option<String> {
    let [pid, tid] = ids(&mut from)?;
    let [start, len, offset] = [from.u64()?, from.u64()?, from.u64()?].map(hex);
    let place = format!(" {pid}/{tid}: [{start}({len}) @ {offset}");
    if header.kind() == RecordKind::MMAP {
        let kind = if header.has(misc::MMAP_DATA) { 'r' } else { 'x' };
        return Some(format!("{place}]: {kind} {}", name(from.0)));
    }
    let mut file = Fields(from.bytes(24)?);
    let file = if header.has(misc::MMAP_BUILD_ID) {
        let len = file.bytes(4)?[0].min(20);
        let id = file.bytes(len.into())?.iter().map(|byte| format!("{byte:02x}"));
        format!("<{}>", String::from_iter(id))
    } else {
        format!("{:02x}:{:02x} {} {}", file.u32()?, file.u32()?, file.u64()?, file.u64()?)
    };
    let (prot, flags) = (from.u32()?, from.u32()?);
    let rights =
        (0..).zip("rwx".chars()).map(|(bit, it)| if prot >> bit & 1 != 0 { it } else { '-' });
    let sharing = if flags & 1 != 0 { 's' } else { 'p' };
    Some(format!("{place} {file}]: {}{sharing} {}", String::from_iter(rights), name(from.0)))
}

fn command(header: RecordHeader, mut from: Fields) -> Option<String> {
    let [pid, tid] = ids(&mut from)?;
    let exec = if header.has(misc::COMM_EXEC) { " exec" } else { "" };
    Some(format!("{exec}: {}:{pid}/{tid}", name(from.0)))
}

fn switch(header: RecordHeader, mut from: Fields) -> Option<String> {
    let (way, other) = match (header.has(misc::SWITCH_OUT), header.has(SWITCH_PREEMPTED)) {
        (false, _) => ("IN", "prev"),
        (true, false) => ("OUT", "next"),
        (true, true) => ("OUT preempt", "next"),
    };
    if header.kind() == RecordKind::SWITCH {
        return Some(format!(" {way:11}"));
    }
    let [pid, tid] = ids(&mut from)?;
    Some(format!(" {way:11}  {other} pid/tid: {pid:5}/{tid:<5}"))
}

fn namespaces(mut from: Fields) -> Option<String> {
    let ([pid, tid], count) = (ids(&mut from)?, from.u64()?);
    let mut text = format!(" {pid}/{tid} - nr_namespaces: {count}\n\t\t[");
    for number in 0..count {
        let gap = match number {
            0 => "",
            _ if number % 4 == 0 => ", \n\t\t ",
            _ => ", ",
        };
        let kind = NAMESPACES.get(number as usize).unwrap_or(&"UNKNOWN");
        write!(text, "{gap}{number}/{kind}: {}/{}", from.u64()?, hex(from.u64()?)).ok()?;
    }
    Some(text + "]")
}

fn kernel_symbol(mut from: Fields) -> Option<String> {
    let (address, len, kind, flags) =
        (from.u64()?, from.u32()?, half(&mut from)?, half(&mut from)?);
    Some(format!(" addr {address:x} len {len} type {kind} flags {flags:#x} name {}", name(from.0)))
}

fn bpf_event(mut from: Fields) -> Option<String> {
    Some(format!(" type {}, flags {}, id {}", half(&mut from)?, half(&mut from)?, from.u32()?))
}

fn bpf_metadata(mut from: Fields) -> Option<String> {
    let mut text = format!(" prog {}", name(from.bytes(512)?));
    for number in 0..from.u64()? {
        let (key, value) = (name(from.bytes(64)?), name(from.bytes(256)?));
        write!(text, "\n  entry {number}: {key:>20} = {value}").ok()?;
    }
    Some(text)
}

fn text_poke(mut from: Fields, names: &CodeNames) -> Option<String> {
    let (address, old, new) = (from.u64()?, half(&mut from)?, half(&mut from)?);
    let symbol = names.cursor().at(Space::KERNEL, address, Nanos::UNKNOWN).symbol;
    let place = symbol.map(|Symbol { name, offset, .. }| format!("{name}+{offset:#x}"));
    let mut text =
        format!(" {address:x} {} old len {old} new len {new}", place.unwrap_or_default());
    for (age, len) in [("Old", old), ("New", new)] {
        for line in from.bytes(len.into())?.chunks(16) {
            write!(text, "\n{age:>15} bytes:").ok()?;
            text.extend(line.iter().map(|byte| format!(" {byte:02x}")));
        }
    }
    Some(text)
}
