//! A copy of `/proc/kallsyms`, for the kernel and for one of its modules.

#![no_main]

use hitm_core::module::{Module, ModuleKind};
use hitm_core::symbols::SymbolPaths;
use hitm_fuzz::{KERNEL_TEXT, kernel, name_code, paths, put};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let paths = SymbolPaths { kallsyms: Some(put("kallsyms", bytes)), ..paths() };
    name_code(kernel(), &paths, KERNEL_TEXT);
    let start = 0xffff_ffff_c010_0000;
    let kind = ModuleKind::KernelModule { start };
    name_code(Module { path: "[tun]".into(), build_id: None, kind }, &paths, start);
});
