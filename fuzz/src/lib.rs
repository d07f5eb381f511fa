//! What the fuzz targets share. hitm reads files, so each input is written to one.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use hitm_core::module::{Module, ModuleAddress, ModuleId, ModuleKind};
use hitm_core::symbols::{SymbolPaths, Symbols};
use hitm_core::{ReadOptions, Recording, ReportOptions};

/// Where the kernel starts, here and in the seeds.
pub const KERNEL_TEXT: u64 = 0xffff_ffff_8100_0000;

/// Stands for the recorded machine's root, so that no path in an input reaches a real file.
static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    // libFuzzer counts the coverage of one input at a time, and is fastest on one thread.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap().keep()
});

/// Paths that find only what [`put`] wrote.
pub fn paths() -> SymbolPaths {
    let root = Some(ROOT.clone());
    SymbolPaths {
        symfs: root.clone(),
        build_id_cache: root.clone(),
        debuginfod_cache: root,
        ..SymbolPaths::default()
    }
}

/// Writes a file of the recorded machine, and returns its real path.
pub fn put(path: &str, bytes: &[u8]) -> PathBuf {
    let path = ROOT.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Truncating to nothing first would make ext4 flush the file on every close.
    let mut file = File::options().write(true).create(true).truncate(false).open(&path).unwrap();
    file.write_all(bytes).unwrap();
    file.set_len(bytes.len() as u64).unwrap();
    path
}

/// Describes and reports a recording, and returns it unless it is refused.
pub fn report(bytes: &[u8]) -> Option<Recording> {
    let recording = Recording::open(put("perf.data", bytes), ReadOptions::default()).ok()?;
    black_box(recording.info().ok());
    let options = ReportOptions { symbols: paths(), ..ReportOptions::default() };
    black_box(recording.report(&options).ok());
    Some(recording)
}

/// A kernel that starts at [`KERNEL_TEXT`].
pub fn kernel() -> Module {
    let kind = ModuleKind::Kernel { anchor: Some(("_text".into(), KERNEL_TEXT)) };
    Module { path: "[kernel.kallsyms]".into(), build_id: None, kind }
}

/// An address in the only module.
pub fn at(offset: u64) -> ModuleAddress {
    ModuleAddress { module: ModuleId(0), offset }
}

/// Asks all that can be asked about some addresses from `start` on, and at both ends of memory.
pub fn name_code(module: Module, paths: &SymbolPaths, start: u64) {
    let symbols = Symbols::new(&[module], paths);
    let offsets = [0, 1, 3, 0x20, 0x104, 0x4001].map(|offset| start + offset);
    let places: Vec<_> = offsets.into_iter().chain([0, u64::MAX]).map(at).collect();
    for &place in &places {
        if let Some(symbol) = symbols.symbol(place) {
            assert!(!symbol.name.contains(char::is_control), "{symbol:?}");
        }
    }
    assert_eq!(symbols.code(&places).len(), places.len());
    assert_eq!(symbols.operands(&places).len(), places.len());
    symbols.notes().iter().for_each(|note| drop(note.to_string()));
}

/// Names the code that process 7 compiled and described in this file.
pub fn name_compiled_code(path: &str, bytes: &[u8]) {
    put(path, bytes);
    let module = Module { path: "//anon".into(), build_id: None, kind: ModuleKind::Jit { pid: 7 } };
    name_code(module, &paths(), 0x1000);
}
