//! Names the code and data at the addresses of a perf recording, from ELF, DWARF, BTF, kallsyms
//! and JIT maps. It is the part of hitm that reads binaries, and knows nothing of `perf.data`.
//!
//! - [`module`] describes what a recording had mapped.
//! - [`Symbols`] finds and verifies each module's files, and names its code. It opens them at most
//!   once, in layers: ELF headers for [`Symbols::operand`], the symbol table for
//!   [`Symbols::symbol`], and the DWARF units that [`Symbols::code`] asks about.
//! - [`naming`] names the variable, struct and field behind an access.
//! - [`jit`] describes the generated code that a recording holds.
//! - [`instruction`] decodes AArch64 and x86-64.
//!
//! A missing or damaged file is never an error. It costs names, and [`Symbols::notes`] says why.

mod binary;
mod code;
mod dwarf;
mod elf;
mod files;
mod go_table;
pub mod instruction;
pub mod jit;
mod kernel;
mod listing;
mod locate;
mod lookup;
pub mod module;
pub mod module_list;
pub mod naming;
mod notes;
mod sampled_code;
#[cfg(test)]
mod tests;

pub use binary::{Binary, FrameRule};
pub use code::{Code, Frame, Symbol, SymbolTable, brief, demangle, shorten, without_package};
pub use elf::{Elf, build_id_of, exports_of};
pub use instruction::MemoryOperand;
pub use kernel::running_kernel_id;
pub use listing::{Instruction, source_lines};
pub use locate::{FileRole, SymbolPaths, UsedFile, cached_binaries};
pub use lookup::Symbols;
pub use notes::{ModuleNote, Problem, says_unverified};
pub use sampled_code::{Claim, SampledCode};
