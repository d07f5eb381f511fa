//! The bytes of each lock, which are one datum: nobody can pad the inside of one.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;
use hitm_recording::AccessKind;
use hitm_recording::timeline::{Location, MappingCursor};
use hitm_support::text::wording::file_name;
use hitm_symbols::module::ModuleAddress;

use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::evidence::survey::Survey;
use crate::names::data_names::Namer;

/// How the names of the functions that are passed a lock start, less any underscores, and the size
/// of that lock. The C library's sizes are those of glibc and musl on 64-bit machines.
const FUNCTIONS: &[(&str, u64)] = &[
    ("pthread_mutex_", 40),
    ("pthread_rwlock_", 56),
    ("pthread_cond_", 48),
    ("pthread_barrier_", 32),
    ("std::sys::sync::mutex::", 5),
    ("std::sys::sync::rwlock::", 9),
    ("sync.(*Mutex).", 8),
    ("internal/sync.(*Mutex).", 8),
    ("sync.(*RWMutex).", 24),
    ("sync.(*WaitGroup).", 12),
    ("raw_spin_", 4),
    ("queued_spin_lock_slowpath", 4),
    ("native_queued_spin_lock_slowpath", 4),
    ("pv_queued_spin_lock_slowpath", 4),
    ("raw_read_", 8),
    ("raw_write_", 8),
    ("queued_read_lock_slowpath", 8),
    ("queued_write_lock_slowpath", 8),
];
/// The kernel's sleeping locks. Programs use these names for locks of their own.
const KERNEL_FUNCTIONS: &[(&str, u64)] = &[
    ("mutex_", 32),
    ("down_read", 40),
    ("down_write", 40),
    ("up_read", 40),
    ("up_write", 40),
    ("rwsem_", 40),
];

/// Types are looked up for so many of the commonest instructions, and addresses.
const MOST_INFERRED: usize = 128;
const MOST_ADDRESSES: usize = 4096;

/// A lock's bytes, counted from some other byte.
pub(crate) type Extent = Range<i64>;

#[derive(Default)]
pub(crate) struct Locks {
    /// From the address that an instruction accesses.
    by_code: HashMap<ModuleAddress, Extent>,
    /// From the start of a line.
    by_line: HashMap<Location, Vec<Extent>>,
}

impl Locks {
    pub fn find(context: Context, survey: &Survey, namer: &mut Namer) -> Self {
        let mut cursor = MappingCursor::new(context.timeline);
        let (mut code, mut data) = (Commonest::default(), Commonest::default());
        let mut is_c_library = HashMap::new();
        for (access, has_atomic) in survey.shared() {
            let at = access.code().module_address_by(&mut cursor);
            let at = at.filter(|_| !access.kind.is(AccessKind::SKIDDED));
            let in_c_library = at.is_some_and(|at| {
                let name = || context.timeline.module(at.module).name();
                *is_c_library.entry(at.module).or_insert_with(|| names_c_library(&name()))
            });
            if has_atomic || in_c_library {
                at.into_iter().for_each(|at| code.add(at, access.data()));
                data.add((access.line(context), access.offset(context)), access.data());
            }
        }

        let mut locks = Self::default();
        for (rank, (at, data)) in code.in_order().enumerate() {
            let extent = by_function(context, namer, at, data)
                .or_else(|| (rank < MOST_INFERRED).then(|| namer.inferred_lock(at, data))?);
            locks.by_code.extend(extent.map(|extent| (at, extent)));
        }
        for ((line, offset), data) in data.in_order().take(MOST_ADDRESSES) {
            let Some(extent) = namer.global_lock(data) else { continue };
            let (known, extent) = (locks.by_line.entry(line).or_default(), shift(&extent, offset));
            if !known.contains(&extent) {
                known.push(extent);
            }
        }
        locks
    }

    /// The lock that an instruction works on at an offset in a line.
    #[inline]
    pub fn of_code(&self, at: ModuleAddress, offset: u64) -> Option<Extent> {
        Some(shift(self.by_code.get(&at)?, offset))
    }

    pub fn on_line(&self, line: Location) -> &[Extent] {
        self.by_line.get(&line).map_or(&[], Vec::as_slice)
    }
}

fn shift(extent: &Extent, by: u64) -> Extent {
    extent.start + by as i64..extent.end + by as i64
}

fn names_c_library(path: &str) -> bool {
    ["libc.", "libc-", "libpthread", "ld-musl"].iter().any(|it| file_name(path).starts_with(it))
}

fn by_function(
    context: Context,
    namer: &mut Namer,
    at: ModuleAddress,
    data: ProcessAddress,
) -> Option<Extent> {
    let name = context.symbols.symbol(at)?.name.trim_start_matches(['_', '<']);
    let in_kernel = if hitm_recording::is_kernel(data.address) { KERNEL_FUNCTIONS } else { &[] };
    let size = FUNCTIONS.iter().chain(in_kernel).find(|it| name.starts_with(it.0))?.1;
    // Without the code, only a lock that is as large as its alignment can be placed.
    let offset = namer.offset_in_argument(at).or((size == 4).then_some(data.address % 4))?;
    (offset < size).then(|| -(offset as i64)..(size - offset) as i64)
}

/// How often each key came up, and the least of its places.
struct Commonest<K>(HashMap<K, (u64, ProcessAddress)>);

impl<K> Default for Commonest<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Copy + Ord + std::hash::Hash> Commonest<K> {
    fn add(&mut self, key: K, data: ProcessAddress) {
        let (count, least) = self.0.entry(key).or_insert((0, data));
        (*count, *least) = (*count + 1, data.min(*least));
    }

    fn in_order(self) -> impl Iterator<Item = (K, ProcessAddress)> {
        let mut all = Vec::from_iter(self.0);
        all.sort_unstable_by_key(|&(key, (count, _))| (Reverse(count), key));
        all.into_iter().map(|(key, (_, data))| (key, data))
    }
}
