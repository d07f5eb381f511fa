//! The `hitm` command.

mod cli;
mod commands;
mod export;
mod fatal;
mod files;
mod html;
mod input;
mod markdown;
mod other_flags;
mod phrases;
mod saved;
mod terminal;
mod text;
mod view;

use std::io;
use std::process::ExitCode;

/// mimalloc backs the heap with huge pages. Page faults are otherwise a quarter of a short run.
#[global_allocator]
static ALLOCATOR: fatal::Allocator = fatal::Allocator;

/// The allocator returns larger blocks at once. It would otherwise keep every size that a growing
/// table has had.
const LARGEST_KEPT_KIB: std::ffi::c_long = 4 << 10;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, LARGEST_KEPT_KIB);
    fatal::watch();
    match cli::Cli::from_command_line().command.run() {
        Ok(status) => status,
        // Whoever read the output, such as `head`, has all that it wanted.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if is_lack_of_memory(&error) => fatal::out_of_memory(),
        Err(error) => {
            terminal::output::complain(&error);
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Under a limit on memory, threads fail to start for want of a stack.
fn is_lack_of_memory(error: &anyhow::Error) -> bool {
    error.is::<rayon::ThreadPoolBuildError>() && fatal::memory_limit().is_some()
}
