//! Records for what was there before the recording, of which the kernel tells nothing.

use std::fs;
use std::ops::Range;

use hitm_symbols::module::KERNEL_NAME;
use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::machine::processes::threads;
use crate::timer::file::records::{self, Mapping};

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// A line of `/proc/PID/maps`.
fn mapping(line: &[u8]) -> Option<Mapping<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut next = || str::from_utf8(fields.next()?).ok();
    let (start, end) = next()?.split_once('-')?;
    let (permissions, offset, (major, minor)) = (next()?, next()?, next()?.split_once(':')?);
    let (inode, name) = (next()?.parse().ok()?, fields.next().unwrap_or_default());
    let bits = [('r', PROT_READ), ('w', PROT_WRITE), ('x', PROT_EXEC)].into_iter();
    Some(Mapping {
        range: hex(start)?..hex(end)?,
        offset: hex(offset)?,
        device: [hex(major)? as u32, hex(minor)? as u32],
        inode,
        protection: bits.filter(|bit| permissions.contains(bit.0)).map(|bit| bit.1).sum(),
        is_shared: permissions.contains('s'),
        name: Some(name.trim_ascii_start()).filter(|name| !name.is_empty()).unwrap_or(b"//anon"),
    })
}

pub fn mappings(maps: &[u8]) -> impl Iterator<Item = Mapping<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(mapping).filter(|it| it.protection != 0)
}

/// A process's threads and mappings. What cannot be read has ended, or is not this user's to see.
pub fn process(pid: u32) -> Vec<u8> {
    let read = |tid, file| fs::read(format!("/proc/{pid}/task/{tid}/{file}")).unwrap_or_default();
    let threads = threads("/proc".as_ref(), pid);
    let name = |&tid: &u32| records::thread_name(pid, tid, read(tid, "comm").trim_ascii_end());
    // The first thread has no mappings once it has ended.
    let maps = threads.iter().map(|&tid| read(tid, "maps")).find(|maps| !maps.is_empty());
    let mappings = maps.iter().flat_map(|maps| mappings(maps)).flat_map(|it| it.record(Some(pid)));
    threads.iter().flat_map(name).chain(mappings).collect()
}

/// The code that the kernel maps into every 64-bit process.
pub fn vdso() -> Option<Vec<u8>> {
    use std::os::unix::fs::FileExt;
    let maps = fs::read("/proc/self/maps").ok()?;
    let Range { start, end } = mappings(&maps).find(|it| it.name == b"[vdso]")?.range;
    let mut image = vec![0; (end - start) as usize];
    fs::File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}

fn kernel_code(range: Range<u64>, offset: u64, name: &[u8]) -> Vec<u8> {
    Mapping { range, offset, protection: PROT_READ | PROT_EXEC, name, ..Mapping::default() }
        .record(None)
}

/// Where the kernel's image is, by its list of symbols. Hidden addresses read as 0.
pub fn kernel_range(kallsyms: &str) -> Option<Range<u64>> {
    let address = |symbol: &str| {
        let before = &kallsyms[..kallsyms.find(&format!(" {symbol}\n"))?];
        hex(before.rsplit('\n').next()?.split(' ').next()?).filter(|&address| address != 0)
    };
    Some(address("_text")?..address("_edata").or_else(|| address("_etext"))?)
}

/// The mapping of the kernel's image.
pub fn kernel(range: Option<Range<u64>>) -> Vec<u8> {
    let name = [KERNEL_NAME, b"_text"].concat();
    let anchor = range.as_ref().map_or(0, |range| range.start);
    kernel_code(range.unwrap_or(1 << 63..u64::MAX), anchor, &name)
}

/// The mappings of the kernel's modules.
pub fn kernel_modules() -> Vec<u8> {
    let module = |line: &str| {
        let [name, size, _, _, _, start, ..] = Vec::from_iter(line.split(' '))[..] else {
            return None;
        };
        let start = hex(start).filter(|&start| start != 0)?;
        let range = start..start.checked_add(size.parse().ok()?)?;
        Some(kernel_code(range, 0, format!("[{name}]").as_bytes()))
    };
    let modules = fs::read_to_string("/proc/modules").unwrap_or_default();
    modules.lines().filter_map(module).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mappings_keep_their_whole_names_and_their_sharing() {
        let maps = b"1000-3000 rw-s 00002000 103:0a 77       /dev/shm/a b\xff (deleted)\n\
            3000-4000 ---p 00000000 00:00 0 \n4000-5000 r-xp 00000000 00:00 0 \n";
        let shared = Mapping {
            range: 0x1000..0x3000,
            offset: 0x2000,
            device: [0x103, 10],
            inode: 77,
            protection: PROT_READ | PROT_WRITE,
            is_shared: true,
            name: b"/dev/shm/a b\xff (deleted)",
        };
        let (range, protection) = (0x4000..0x5000, PROT_READ | PROT_EXEC);
        let generated = Mapping { range, protection, name: b"//anon", ..Mapping::default() };
        assert_eq!(Vec::from_iter(mappings(maps)), [shared, generated]);
    }

    #[test]
    fn the_kernel_ends_with_its_data_if_that_is_listed() {
        let list = "f100 T _stext\nf000 T _text\nf200 t a_text\nf800 T _etext\n";
        assert_eq!(kernel_range(list), Some(0xf000..0xf800));
        assert_eq!(kernel_range(&format!("{list}fa00 D _edata\n")), Some(0xf000..0xfa00));
        assert_eq!(kernel_range("0000 T _text\n0000 T _etext\n"), None);
    }
}
