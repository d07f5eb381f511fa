//! What the standard libraries and the kernel call their locks, atomics and wrappers.

use std::sync::Arc;

use hitm_support::text::printable;

use super::{FieldKind, Member, Role, Shape, Type};
use crate::code::shorten;

const LONGEST_NAME: usize = 1024;

const LOCKS: &str = "pthread_mutex_t pthread_rwlock_t pthread_spinlock_t pthread_cond_t \
    pthread_barrier_t sem_t mtx_t cnd_t slock_t LWLock \
    spinlock_t raw_spinlock_t arch_spinlock_t rwlock_t arch_rwlock_t seqlock_t seqcount_t \
    spinlock raw_spinlock qspinlock qrwlock rw_semaphore semaphore rt_mutex \
    mutex recursive_mutex timed_mutex shared_mutex shared_timed_mutex condition_variable \
    Mutex RwLock RawMutex RawRwLock Condvar SpinLock Spinlock \
    sync.Mutex sync.RWMutex sync.WaitGroup sync.Once sync.Cond runtime.mutex";

const COUNTERS: &str = "refcount_t refcount_struct kref local_t local64_t";

/// Generic types that add nothing to the value inside.
const WRAPPERS: &str = "UnsafeCell SyncUnsafeCell Cell ManuallyDrop MaybeUninit MaybeDangling \
    CachePadded Wrapping array";

/// Generic types that keep a lock beside the value in `data`.
const GUARDS: &str = "Mutex RwLock";

/// Generic types that point to their contents, however many layers deep they keep the pointer.
const HANDLES: &str = "Arc Rc Weak Box NonNull Unique Pin NonZero Option unique_ptr shared_ptr \
    VecDeque HashMap HashSet BTreeMap BTreeSet deque list map set unordered_map unordered_set";

/// Generic types that point to an array of their elements.
const SEQUENCES: &str = "Vec RawVec vector basic_string basic_string_view span valarray";

/// How the names of slices start, in Rust and Go.
const SLICES: [&str; 7] = ["&[", "&mut [", "*const [", "*mut [", "Box<[", "&str", "[]"];

/// How the names of the functions of locks, atomics and runtimes start.
const LIBRARY_FUNCTIONS: &str = "_ pthread_ lll_ futex_ atomic arch_ raw_ queued_ \
    sync. sync/ runtime. runtime/ internal/";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

/// The name without its generic arguments, and whether it had any.
fn stem(name: &str) -> (&str, bool) {
    name.split_once(['<', '[']).map_or((name, false), |(stem, _)| (stem, true))
}

/// Whether it is a lock, an atomic or a runtime's own, and so says nothing about what it is for.
pub fn is_library_type(name: &str) -> bool {
    let prefixes = ["__", "_Sp_", "atomic", "Atomic", "sync.", "sync/", "runtime.", "malloc_"];
    let (stem, _) = stem(name);
    lists(LOCKS, stem) || lists(COUNTERS, stem) || prefixes.iter().any(|it| stem.starts_with(it))
}

/// Seals a type that goes by the name of a lock or an atomic, and says whether it does.
pub(crate) fn recognise(ty: &mut Type, name: &str) -> bool {
    let (stem, is_generic) = stem(name);
    let bare = stem.trim_start_matches('_');
    let is_atomic = ["atomic", "Atomic", "pg_atomic_"].iter().any(|it| bare.starts_with(it));
    // A struct of several counters may be called `AtomicStats`.
    let is_single = match &ty.shape {
        Shape::Record(members) => members.len() <= 1,
        _ => true,
    };
    ty.kind = if (is_atomic && is_single) || lists(COUNTERS, stem) {
        FieldKind::Atomic
    } else if lists(LOCKS, stem) && !is_generic {
        FieldKind::Lock
    } else {
        return false;
    };
    ty.role = Role::Sealed;
    true
}

/// Hides the members of a new record that its users never write.
pub(crate) fn adapt(record: &mut Type, members: &mut [Member]) {
    for member in members.iter_mut() {
        let is_users = member.name.as_deref().is_some_and(|name| !is_reserved(name));
        if is_users && member.ty.role == Role::Ordinary && has_only_private_members(&member.ty) {
            Arc::make_mut(&mut member.ty).role = Role::Sealed;
        }
    }
    let Some(name) = record.name.clone() else { return };
    let (stem, is_generic) = stem(&name);
    let is_data = |member: &Member| matches!(member.name.as_deref(), Some("data" | "value"));
    if is_generic && lists(WRAPPERS, stem) && members.len() == 1 {
        record.role = Role::Wrapper;
        members[0].name = None;
    } else if is_generic && lists(GUARDS, stem) {
        record.role = Role::Wrapper;
        for member in members {
            if !is_data(member) {
                let lock = Arc::make_mut(&mut member.ty);
                (lock.kind, lock.role, lock.name) =
                    (FieldKind::Lock, Role::Sealed, Some(name.clone()));
            }
            member.name = None;
        }
    } else if let Some(owner) = stem.strip_suffix("Inner").filter(|it| lists("Arc Rc", it)) {
        record.role = Role::Wrapper;
        record.name = Some(name.replacen(stem, owner, 1).into());
        members.iter_mut().filter(|member| is_data(member)).for_each(|member| member.name = None);
    } else if (is_generic && lists(SEQUENCES, stem)) || is_slice(&name, members) {
        (record.role, record.is_sequence) = (Role::Sealed, true);
    } else if is_generic && lists(HANDLES, stem) && (stem != "Option" || record.size <= 16) {
        record.role = Role::Sealed;
    } else if members.len() <= 1 || lists(LOCKS, stem) {
        recognise(record, &name);
    }
}

/// Whether it is a class of libstdc++ or libc++, whose members are `_M_size` or `__size_`.
fn has_only_private_members(ty: &Type) -> bool {
    let is_private = |member: &Member| match member.name.as_deref() {
        Some(name) => name.starts_with("_M_") || (name.starts_with("__") && name.ends_with('_')),
        None => has_only_private_members(&member.ty),
    };
    matches!(&ty.shape, Shape::Record(members) if !members.is_empty() && members.iter().all(is_private))
}

fn is_slice(name: &str, members: &[Member]) -> bool {
    let has = |names: &[&str]| {
        members.iter().map(|it| it.name.as_deref()).eq(names.iter().copied().map(Some))
    };
    // Go describes a slice or a string that has a name of its own by its members alone.
    let is_go = name.contains('.') || name == "string";
    SLICES.iter().any(|start| name.starts_with(start))
        || (is_go && (has(&["array", "len", "cap"]) || has(&["str", "len"])))
        || (name == "string" && members.iter().all(|it| it.name.as_deref().is_none_or(is_reserved)))
        || (name == "String" && has(&["vec"]))
}

/// Whether C and C++ keep a name for their libraries and compilers.
pub(crate) fn is_reserved(name: &str) -> bool {
    matches!(name.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..])
}

/// The variable that a member stands for, if its owner is a closure of Rust or a lambda of GCC.
pub(crate) fn capture(owner: Option<&str>, member: &str) -> Option<String> {
    match owner {
        Some(owner) if owner.starts_with('{') => {
            Some(member.trim_start_matches("_ref__").replace("__", "."))
        }
        Some(_) => None,
        None => member.strip_prefix("__").map(String::from),
    }
}

/// A local variable's name, if it tells the programmer anything. Go marks those on the heap by `&`.
pub(crate) fn local_name(name: &str) -> Option<&str> {
    let name = name.trim_start_matches('&');
    // `iter` is what Rust makes of a `for` loop.
    (name.starts_with(char::is_alphabetic) && !lists("this self iter", name)).then_some(name)
}

/// Whether the names of a function's variables are those of a lock, an atomic or a runtime.
pub(crate) fn is_library_function(name: &[u8]) -> bool {
    LIBRARY_FUNCTIONS.split(' ').any(|start| name.starts_with(start.as_bytes()))
}

/// A type's name without the modules, namespaces and import paths of it and its arguments.
pub(crate) fn type_name(name: &[u8]) -> Option<Arc<str>> {
    // Go calls a struct that has no name by the list of its fields.
    (!name.starts_with(b"struct {")).then_some(())?;
    let mut name = printable(&name[..name.len().min(LONGEST_NAME)]);
    // Go numbers the types that are declared in functions.
    name.truncate(
        name.trim_end_matches(|it: char| it.is_ascii_digit())
            .strip_suffix('·')
            .map_or(name.len(), str::len),
    );
    if !name.contains(['<', ':', '/', '[']) {
        return (!name.is_empty()).then(|| name.into());
    }
    let name = shorten(&name, usize::MAX);
    let mut short = String::with_capacity(name.len());
    let mut word = 0;
    let mut chars = name.chars().peekable();
    while let Some(c) = chars.next() {
        if c == ':' && chars.next_if_eq(&':').is_some() {
            short.truncate(word);
            continue;
        }
        short.push(c);
        if "<>[](),*&; ".contains(c) {
            word = short.len();
        }
    }
    Some(short.into())
}

/// A member's name. Rust numbers the fields of a tuple `__0`, `__1` and so on.
pub(crate) fn member_name(name: &[u8]) -> Option<Arc<str>> {
    let index = name.strip_prefix(b"__").filter(|it| matches!(it, [b'0'..=b'9', ..]));
    let name = index.unwrap_or(name);
    (!name.is_empty()).then(|| printable(&name[..name.len().min(LONGEST_NAME)]).into())
}

/// A symbol without its version, or the suffix by which compilers tell static variables apart.
pub(crate) fn variable_name(symbol: &str) -> &str {
    let mut name = symbol.split('@').next().unwrap_or(symbol);
    while let Some((rest, suffix)) = name.rsplit_once('.')
        && !rest.is_empty()
        && (suffix.bytes().all(|it| it.is_ascii_digit()) || lists("llvm lto_priv", suffix))
    {
        name = rest;
    }
    name
}
