//! What the functions of runtimes do beyond their calling convention, by their names.

/// How a call differs from an ordinary one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callee {
    Ordinary,
    /// What follows the call is reached in some other way.
    NeverReturns,
    /// It returns new memory, of whatever type the caller then gives it.
    Allocator,
    /// `__tls_get_addr`.
    ThreadLocalAddress,
    /// Go's write barrier, which keeps every register.
    WriteBarrier,
    /// Go's routines that copy and clear, and its later barriers, keep all but their own few.
    GoRoutine,
    /// It returns one object of the Go type that it is passed.
    GoObject,
    /// It returns an array of them.
    GoArray,
    /// It returns the place of a value in a map of that type.
    GoMapValue,
}

const NEVER_RETURN: &str = "abort exit _exit __stack_chk_fail __assert_fail _Unwind_Resume \
    __cxa_throw __cxa_rethrow __clang_call_terminate std::terminate longjmp _longjmp \
    __longjmp_chk alloc::alloc::handle_alloc_error alloc::raw_vec::handle_error \
    alloc::raw_vec::capacity_overflow runtime.gopanic runtime.throw runtime.fatal";

/// How the names of more of them start. Go's `morestack` starts its caller anew.
const NEVER_RETURNING_FAMILIES: &str = "std::__throw_ core::panicking:: core::cell::panic_ \
    runtime.panic runtime.goPanic runtime.morestack";

const ALLOCATORS: &str = "malloc calloc aligned_alloc __rust_alloc __rust_alloc_zeroed";

impl Callee {
    pub fn named(symbol: &str) -> Self {
        let name = symbol.split(['@', '(']).next().unwrap_or(symbol);
        let name = name.trim_start_matches("__rustc::");
        let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
        let starts_with_any = |list: &str| list.split(' ').any(|start| name.starts_with(start));
        let is_failure = name.starts_with("core::") && name.ends_with("_fail")
            || name.starts_with("core::") && name.ends_with("_failed");
        match name {
            "__tls_get_addr" => Self::ThreadLocalAddress,
            "runtime.newobject" => Self::GoObject,
            "runtime.makeslice" | "runtime.makeslicecopy" | "runtime.growslice" => Self::GoArray,
            "runtime.duffzero" | "runtime.duffcopy" => Self::GoRoutine,
            _ if name.starts_with("runtime.panicCheck") => Self::Ordinary,
            _ if is_failure || is_in(NEVER_RETURN) || starts_with_any(NEVER_RETURNING_FAMILIES) => {
                Self::NeverReturns
            }
            _ if is_in(ALLOCATORS) || name.starts_with("operator new") => Self::Allocator,
            _ if starts_with_any("runtime.mapaccess1 runtime.mapaccess2 runtime.mapassign") => {
                Self::GoMapValue
            }
            _ => match name.strip_prefix("runtime.gcWriteBarrier").map(str::as_bytes) {
                Some([b'1'..=b'8', ..]) => Self::GoRoutine,
                Some(_) => Self::WriteBarrier,
                None => Self::Ordinary,
            },
        }
    }
}
