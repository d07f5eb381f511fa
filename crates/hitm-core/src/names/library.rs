//! Which code is a library's, and not the user's own.
//!
//! Every lock, atomic or allocation of its kind goes through the same library code, which therefore
//! identifies none of them.

use std::sync::LazyLock;

use hitm_support::text::wording::file_name;
use hitm_symbols::{Frame, shorten};

/// How the files of runtimes and allocators begin.
const BINARIES: &str = "libc.so libc-2. ld-linux ld-musl libpthread libstdc++ libc++ libgcc_s \
    libatomic libgomp libomp libiomp libtbb libabsl_ libjemalloc libtcmalloc libmimalloc libstd- \
    libjvm.so libhitm-allocations";

/// Parts of the paths of their sources.
const FOLDERS: [&str; 5] = [
    // C and C++
    "/usr/include/ /usr/local/include/ /include/c++/ /lib/gcc/ /lib/clang/ /libgcc/ /libstdc++-v3/",
    // Rust
    "/rustc/ /rust/deps/ /rustlib/ /library/core/src/ /registry/src/",
    // Go
    "/pkg/mod/",
    // Java
    "jrt:/",
    // The kernel
    "/include/asm/ /include/asm-generic/ /include/linux/atomic /include/linux/refcount.h \
     /include/linux/spinlock /include/linux/rwlock /include/linux/seqlock.h /kernel/locking/ \
     /lib/lockref.c /lib/dec_and_lock.c",
];

/// How functions begin, after any underscores. Libraries are also linked statically, or inlined.
const FUNCTIONS: [&str; 4] = [
    // C
    "aarch64_ pthread_ GI_ lll_ gthread_ new_sem_ condvar_ futex_wait futex_wake futex_abstimed_ \
     libc_start start_thread",
    // C++ and Rust
    "std:: gnu_cxx:: absl:: tbb:: core:: alloc:: lock_api:: parking_lot crossbeam",
    // Go
    "sync. sync/ runtime. runtime/ internal/",
    // Java
    "java.util.concurrent. Ljava/util/concurrent/",
];

/// The same for the kernel. Programs use these names for functions of their own.
const KERNEL_FUNCTIONS: &str = "raw_spin_ raw_read_ raw_write_ do_raw_ queued_ native_queued_ \
    pv_queued_ mutex_ osq_ rwsem_ down_read down_write up_read up_write lockref_ refcount_ atomic_ \
    atomic64_ arch_atomic raw_atomic";

/// Whole names.
const ENTRY_POINTS: &str = "start clone clone3 thread_start malloc calloc realloc free cfree int_malloc \
    int_free";

const LOCK_WORDS: &str = "lock unlock trylock relock rlock runlock rdlock wrlock mutex mtx rwlock \
    spinlock lwlock rwsem cond";
const RELEASE_WORDS: &str = "unlock runlock release leave drop";

pub(crate) fn is_library_binary(path: &str) -> bool {
    let file = file_name(path);
    BINARIES.split(' ').any(|start| file.starts_with(start))
}

pub(crate) fn is_library_source(path: &str) -> bool {
    // The kernel's build gives paths from the top of its tree.
    let path = format!("/{path}");
    FOLDERS.iter().flat_map(|list| list.split(' ')).any(|folder| path.contains(folder))
}

pub(crate) fn is_library_function(name: &str, in_kernel: bool) -> bool {
    static LISTS: LazyLock<[Vec<&str>; 3]> = LazyLock::new(|| {
        [&FUNCTIONS[..], &[KERNEL_FUNCTIONS], &[ENTRY_POINTS]]
            .map(|lists| lists.iter().flat_map(|list| list.split(' ')).collect())
    });
    // Rust names a trait's method `<Type as Trait>::method`.
    let name = name.trim_start_matches(['_', '<']);
    let [anywhere, kernel, entry_points] = &*LISTS;
    let mut starts = anywhere.iter().chain(if in_kernel { &kernel[..] } else { &[] });
    // The first byte rules out most without a call.
    starts
        .any(|start| name.as_bytes().first() == start.as_bytes().first() && name.starts_with(start))
        || name.ends_with("@plt")
        || entry_points.contains(&name)
}

pub(crate) fn is_library_frame(frame: &Frame, in_kernel: bool) -> bool {
    let function = frame.function.as_deref().unwrap_or_default();
    let file = frame.file.as_deref().unwrap_or_default();
    is_library_function(function, in_kernel)
        || is_library_source(file)
        || is_standard_go(function, file)
}

/// A standard package lies at `src/` and its import path, which starts with no host's name.
fn is_standard_go(function: &str, file: &str) -> bool {
    let Some((package, _)) = function.split_once('.') else { return false };
    let folder = file.strip_suffix(".go").and_then(|file| Some(file.rsplit_once('/')?.0));
    let root = folder.and_then(|it| it.strip_suffix(package)?.strip_suffix("/src/"));
    package != "main" && root.is_some_and(|root| root.contains("go"))
}

/// The words of a name without its arguments, in lower case: `LWLockAcquire` has `lw`, `lock` and
/// `acquire`.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut depth) = (vec![String::new()], 0_usize);
    let letters = Vec::from_iter(shorten(name, usize::MAX).chars());
    for (at, &letter) in letters.iter().enumerate() {
        let is_lower = |at| letters.get(at).is_some_and(|it: &char| it.is_lowercase());
        let starts_word =
            letter.is_uppercase() && (is_lower(at.wrapping_sub(1)) || is_lower(at + 1));
        if starts_word || !letter.is_alphabetic() {
            words.push(String::new());
        }
        match letter {
            '<' if at > 0 => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 && letter.is_alphabetic() => {
                words.last_mut().into_iter().for_each(|word| word.extend(letter.to_lowercase()));
            }
            _ => {}
        }
    }
    words.retain(|word| !word.is_empty() && word != "t" && word != "s");
    words
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a type is called a lock, as a program's own wrappers are.
pub(crate) fn is_called_lock(type_name: &str) -> bool {
    words(type_name).last().is_some_and(|word| lists(LOCK_WORDS, word))
}

/// Whether a function's name says that it takes or releases a lock.
pub(crate) fn handles_lock(function: &str) -> bool {
    words(function).iter().any(|word| lists(LOCK_WORDS, word))
}

pub(crate) fn releases(function: &str) -> bool {
    function.contains('~') || words(function).iter().any(|word| lists(RELEASE_WORDS, word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_a_librarys_by_its_function_or_its_source() {
        let is_library = |function: &str, file: &str, in_kernel| {
            let (function, file) = (Some(function.into()), Some(file.into()));
            is_library_frame(&Frame { function, file, line: None }, in_kernel)
        };
        for (function, file) in [
            ("__aarch64_cas4_acq", ""),
            ("lock", "/usr/include/c++/12/bits/std_mutex.h"),
            ("hashbrown::raw::RawTable::find", "/rust/deps/hashbrown-0.15/src/raw/mod.rs"),
            ("sync.(*Mutex).Lock", "sync/mutex.go"),
            ("hash/adler32.update", "/usr/lib/go-1.19/src/hash/adler32/adler32.go"),
            ("spin_lock", "./include/linux/spinlock.h"),
        ] {
            assert!(is_library(function, file, false), "{function}");
        }
        for (function, file) in [
            ("mutex_enter", "/src/db/mutex.c"),
            ("free_page", "/usr/src/app/pages.c"),
            ("example.org/app/store.Put", "/go/src/example.org/app/store/put.go"),
            ("main.work", "/go/src/main/main.go"),
        ] {
            assert!(!is_library(function, file, false), "{function}");
        }
        assert!(is_library("mutex_lock", "", true) && is_library("_raw_spin_lock", "", true));
    }

    #[test]
    fn locks_are_told_by_whole_words() {
        let functions =
            ["LWLockAcquire", "port::Mutex::Lock", "item_unlock", "sync.(*RWMutex).RLock"];
        assert!(functions.into_iter().all(handles_lock));
        assert!(
            !["read_block", "Clock::now", "Pool<std::mutex>::add"].into_iter().any(handles_lock)
        );
        assert!(["sqlite3_mutex", "SpinLock", "my_lock_t"].into_iter().all(is_called_lock));
        assert!(!["LockManager", "Block"].into_iter().any(is_called_lock));
    }
}
