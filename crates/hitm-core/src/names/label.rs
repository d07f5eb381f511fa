//! What to call some code, in a few words.

use hitm_support::text::wording::file_name;
use hitm_symbols::module::ModuleKind;

use crate::context::Context;
use crate::findings::code_key::CodeKey;
use crate::report::{Address, Frame};

/// Whether a frame is in a language's own library, where all atomics end up.
pub(super) fn is_library(frame: &Frame) -> bool {
    const LIBRARIES: [&str; 9] = [
        "/usr/include/",
        "/include/c++/",
        "/lib/gcc/",
        "/rustc/",
        "/library/core/src/",
        "/src/sync/atomic/",
        "/include/asm/",
        "/include/asm-generic/",
        "/include/linux/atomic/",
    ];
    frame.file.as_ref().is_some_and(|file| LIBRARIES.iter().any(|folder| file.contains(folder)))
}

/// The innermost named frame that is not a library's.
fn own_frame(frames: &[Frame]) -> Option<&Frame> {
    let mut named = frames.iter().filter(|frame| frame.function.is_some());
    named.clone().find(|frame| !is_library(frame)).or(named.next_back())
}

/// The best short name for some code, given its frames.
pub(crate) fn label_of(context: Context, code: CodeKey, frames: &[Frame]) -> String {
    match (own_frame(frames), code.module_address()) {
        (Some(Frame { function: Some(function), file: Some(file), line: Some(line) }), _) => {
            format!("{function} {}:{line}", file_name(file))
        }
        (Some(Frame { function: Some(function), .. }), _) => function.clone(),
        (_, Some(at)) => match context.timeline.module(at.module) {
            module if module.kind == ModuleKind::File => {
                format!("{}+{:#x}", file_name(&module.name()), at.offset)
            }
            _ => Address(at.offset).to_string(),
        },
        (_, None) => Address(code.offset).to_string(),
    }
}
