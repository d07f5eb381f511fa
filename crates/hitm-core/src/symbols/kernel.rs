//! The recorded kernel: where its image is kept, and where KASLR put it.

use std::fs;
use std::path::{Path, PathBuf};

use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;

use super::elf::{Elf, build_id_note};
use super::elf_symbols::ElfSymbols;
use super::search::Search;
use crate::module::{BuildId, Module, ModuleKind};

pub(super) const EXPORTED_BTF: &str = "/sys/kernel/btf/vmlinux";

/// Directories with an entry for each installed kernel, and the image's path inside the entry.
const INSTALLED: [(&str, &str); 5] = [
    ("/usr/lib/debug/boot", ""),
    ("/usr/lib/debug/lib/modules", "vmlinux"),
    ("/lib/modules", "build/vmlinux"),
    ("/lib/modules", "vmlinux"),
    ("/boot", ""),
];

/// The images of all installed kernels, for a build ID to choose from.
pub(super) fn installed_images(search: &Search) -> Vec<PathBuf> {
    let mut images = Vec::new();
    for (directory, inside) in INSTALLED {
        let entries = fs::read_dir(search.recorded(directory)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        names.sort();
        for name in names {
            let entry = Path::new(directory).join(&name);
            if !inside.is_empty() {
                images.push(search.recorded(entry.join(inside)));
            } else if name.as_encoded_bytes().starts_with(b"vmlinux") {
                images.push(search.recorded(entry));
            }
        }
    }
    images
}

/// Whether this machine runs the kernel of that build.
pub(crate) fn is_running(id: &BuildId) -> bool {
    let notes = fs::read("/sys/kernel/notes").unwrap_or_default();
    let notes = NoteIterator::<FileHeader64<LE>>::new(LE, 4, &notes);
    build_id_note(notes.into_iter()).is_some_and(|running| id.matches(running))
}

/// The recorded kernel's BTF: a copy under symfs, or this machine's if it runs that kernel.
pub(super) fn exported_btf(search: &Search, kernel: &Module) -> Option<PathBuf> {
    let copy = search.paths.symfs.as_ref().map(|_| search.recorded(EXPORTED_BTF));
    let running = || kernel.build_id.as_ref().is_some_and(is_running).then(|| EXPORTED_BTF.into());
    copy.filter(|path| path.exists()).or_else(running)
}

/// A symbol and its run-time address. perf records zero where `kptr_restrict` hides it.
pub(super) fn anchor(kernel: &Module) -> Option<(&str, u64)> {
    match &kernel.kind {
        ModuleKind::Kernel { anchor: Some((name, address @ 1..)) } => Some((name, *address)),
        _ => None,
    }
}

/// The address that an image gives to an anchor.
pub(super) fn linked_address(image: &Elf, anchor: &str) -> Option<u64> {
    if let Some(table) = image.find_section(".symtab") {
        return ElfSymbols::new(image, table).address_of(anchor);
    }
    let start = |name| Some(image.headers.sections.iter().find(|it| it.name == name)?.address);
    match anchor {
        "_text" => start(".head.text").or_else(|| start(".text")),
        "_stext" => start(".text"),
        _ => None,
    }
}

/// The name under which kallsyms lists a module recorded as `[name]` or `/path/name.ko.xz`.
pub(super) fn module_name(module: &Module) -> String {
    let file = module.path.file_name().unwrap_or_default().to_string_lossy();
    let name = file.trim_matches(['[', ']']);
    name.split_once(".ko").map_or(name, |(stem, _)| stem).replace('-', "_")
}
