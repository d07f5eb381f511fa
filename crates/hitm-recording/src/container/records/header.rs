//! The header that starts every record.

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::kernel_constants;

/// A record's type. The set is open: a newer kernel or perf is not an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKind(pub u32);

macro_rules! record_kinds {
    ($($name:ident = $number:literal,)*) => {
        impl RecordKind {
            $(
                #[doc = concat!("The record of type ", $number, ".")]
                pub const $name: Self = Self($number);
            )*

            /// Its name in perf's dumps, without `PERF_RECORD_`.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

record_kinds! {
    MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8,
    SAMPLE = 9, MMAP2 = 10, AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14,
    SWITCH_CPU_WIDE = 15, NAMESPACES = 16, KSYMBOL = 17, BPF_EVENT = 18, CGROUP = 19,
    TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21, CALLCHAIN_DEFERRED = 22,
    ATTR = 64, EVENT_TYPE = 65, TRACING_DATA = 66, BUILD_ID = 67, FINISHED_ROUND = 68,
    ID_INDEX = 69, AUXTRACE_INFO = 70, AUXTRACE = 71, AUXTRACE_ERROR = 72, THREAD_MAP = 73,
    CPU_MAP = 74, STAT_CONFIG = 75, STAT = 76, STAT_ROUND = 77, EVENT_UPDATE = 78, TIME_CONV = 79,
    FEATURE = 80, COMPRESSED = 81, FINISHED_INIT = 82, COMPRESSED2 = 83, BPF_METADATA = 84,
    SCHEDSTAT_CPU = 85, SCHEDSTAT_DOMAIN = 86,
}

impl RecordKind {
    /// Whether it is a known kind that perf makes itself, and the kernel never does.
    pub(crate) fn is_perfs_own(self) -> bool {
        self >= Self::ATTR && self.name().is_some()
    }
}

kernel_constants! {
    /// Values and bits of a record header's `misc`. The top bits mean different things by record type.
    pub mod misc: u16 = "PERF_RECORD_MISC_" {
        KERNEL = 1,
        GUEST_KERNEL = 4,
        GUEST_USER = 5,
        MMAP_DATA = 1 << 13,
        COMM_EXEC = 1 << 13,
        FORK_EXEC = 1 << 13,
        SWITCH_OUT = 1 << 13,
        EXACT_IP = 1 << 14,
        MMAP_BUILD_ID = 1 << 14,
        BUILD_ID_SIZE = 1 << 15,
        LOST_SAMPLES_BPF = 1 << 15,
    }
}

/// `perf_event_header`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RecordHeader {
    kind: U32,
    misc: U16,
    pub(crate) size: U16,
}

impl RecordHeader {
    pub(crate) const SIZE: usize = size_of::<Self>();

    #[inline]
    pub(crate) fn of(record: &[u8]) -> Option<Self> {
        Self::read_from_prefix(record).ok().map(|(header, _)| header)
    }

    /// The record's type.
    #[inline]
    pub fn kind(self) -> RecordKind {
        RecordKind(self.kind.get())
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.size.get().into()
    }

    #[inline]
    pub(crate) fn mode(self) -> u16 {
        self.misc.get() & 7
    }

    #[inline]
    pub(crate) fn is_guest(self) -> bool {
        matches!(self.mode(), misc::GUEST_KERNEL | misc::GUEST_USER)
    }

    /// Whether it has one of the [`misc`] flags.
    #[inline]
    pub fn has(self, flag: u16) -> bool {
        self.misc.get() & flag != 0
    }

    /// Whether the `misc` bits that nothing defines are clear.
    pub(crate) fn has_clean_misc(self) -> bool {
        self.misc.get() & 0x0ff8 == 0
    }
}
