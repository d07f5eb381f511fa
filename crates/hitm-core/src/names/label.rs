//! What to call some code, in a few words.

use hashbrown::HashMap;
use hitm_recording::is_kernel;
use hitm_support::text::wording::file_name;
use hitm_symbols::Code;
use hitm_symbols::module::{ModuleAddress, ModuleKind};

use super::library::{is_library_binary, is_library_frame, is_library_function};
use crate::context::Context;
use crate::findings::code_key::CodeKey;
use crate::report::{Address, Frame};

pub(crate) fn is_in_library_binary(context: Context, code: CodeKey) -> bool {
    let path = code.module_address().map(|at| context.timeline.module_path(at.module));
    path.is_some_and(|path| is_library_binary(&path.to_string_lossy()))
}

/// Whether some code is a library's, as far as its symbol tells. The user's code may be inlined there.
pub(crate) fn has_library_symbol(context: Context, code: CodeKey) -> bool {
    let symbol = || context.symbols.symbol(code.module_address()?);
    is_in_library_binary(context, code)
        || symbol().is_some_and(|it| is_library_function(it.name, is_kernel(code.offset)))
}

/// One frame of an instruction or a call.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    pub code: CodeKey,
    /// There is none without symbols.
    pub frame: Option<&'a Frame>,
    /// Whether it is the user's code.
    pub is_own: bool,
}

impl<'a> Level<'a> {
    pub fn function(&self) -> Option<&'a str> {
        self.frame?.function.as_deref()
    }

    pub fn label(&self, context: Context) -> String {
        match (self.frame, self.code.module_address()) {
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
            (_, None) => Address(self.code.offset).to_string(),
        }
    }
}

/// The source of some instructions and calls.
pub(crate) struct CodeNames<'a> {
    context: Context<'a>,
    /// The frames of each, and whether each of those is the user's.
    known: HashMap<ModuleAddress, (Vec<Frame>, Vec<bool>)>,
}

impl<'a> CodeNames<'a> {
    pub fn of(context: Context<'a>, code: impl Iterator<Item = CodeKey>) -> Self {
        let mut code = Vec::from_iter(code.filter_map(|it| Some((it, it.module_address()?))));
        code.sort_unstable();
        code.dedup();
        let found = context.symbols.code(&Vec::from_iter(code.iter().map(|it| it.1)));
        let known = code.into_iter().zip(found).map(|((code, at), Code { frames, .. })| {
            let (in_library, in_kernel) =
                (is_in_library_binary(context, code), is_kernel(at.offset));
            let is_own = frames.iter().map(|it| !in_library && !is_library_frame(it, in_kernel));
            let is_own = is_own.collect();
            (at, (frames, is_own))
        });
        Self { context, known: known.collect() }
    }

    /// Innermost first.
    pub fn frames(&self, code: CodeKey) -> &[Frame] {
        code.module_address().map_or(&[], |at| &self.known[&at].0)
    }

    /// The named frames, innermost first, or else one level without a frame.
    pub fn levels(&self, code: CodeKey) -> Vec<Level<'_>> {
        let frames = code.module_address().into_iter().flat_map(|at| {
            let (frames, is_own) = &self.known[&at];
            frames.iter().zip(is_own).filter(|(frame, _)| frame.function.is_some())
        });
        let mut levels = Vec::from_iter(frames.map(|(frame, &is_own)| Level {
            code,
            frame: Some(frame),
            is_own,
        }));
        if levels.is_empty() {
            let is_own = !is_in_library_binary(self.context, code);
            levels.push(Level { code, frame: None, is_own });
        }
        levels
    }

    /// The innermost frame that is the user's, or else the outermost.
    pub fn shown(&self, code: CodeKey) -> Level<'_> {
        let levels = self.levels(code);
        *levels.iter().find(|level| level.is_own).unwrap_or(&levels[levels.len() - 1])
    }
}
