"""The programs of the benchmark, the set that each belongs to, and its reference fix."""

from dataclasses import dataclass
from enum import Enum

from catalogue import Set


class Folder(Enum):
    OWN = "own"
    ACCURACY = "accuracy"
    SHARED = "shared"


@dataclass(frozen=True)
class Case:
    set: Set
    folder: Folder
    source: str
    # One access in this many is sampled.
    period: int
    # The best fix that was found without hitm: pieces of the source, and what replaces each.
    reference: dict[str, str]
    flags: tuple[str, ...] = ()
    in_short_form: bool = False

    @property
    def name(self) -> str:
        return self.source.partition(".")[0]


def before(prefix: str, *pieces: str) -> dict[str, str]:
    return {piece: prefix + piece for piece in pieces}


def go_padding(size: int, *fields: str) -> dict[str, str]:
    return {field: f"{field}\n_ [{size}]byte\n" for field in fields}


def rust_wrapped(*statics: str) -> dict[str, str]:
    wrapper = "#[repr(align(64))]\nstruct Line(AtomicU64);\nfn main"
    changes = {"fn main": wrapper}
    for name in statics:
        changes[f"{name}: AtomicU64 = AtomicU64::new(0)"] = (
            f"{name}: Line = Line(AtomicU64::new(0))"
        )
        changes[f"{name}."] = f"{name}.0."
    return changes


C_LINE = "_Alignas(64) "
RUST_LINE = "#[repr(align(64))]\n"
TURN_ON_FIX = before("#define FIXED\n", '#include "common.h"')
TUNING, HELD_OUT = Set.TUNING, Set.HELD_OUT
OWN, ACCURACY, SHARED = Folder.OWN, Folder.ACCURACY, Folder.SHARED

CASES = (
    Case(TUNING, SHARED, "neighbour.c", 60, TURN_ON_FIX),
    Case(TUNING, SHARED, "progress.c", 4, TURN_ON_FIX),
    Case(
        TUNING,
        ACCURACY,
        "regression.c",
        16,
        before(C_LINE, "const double *xs, *ys;")
        | {
            "*xs, *ys;": "*xs; const double *ys;",
            "calloc(WORKERS, sizeof *tasks);": "aligned_alloc(64, WORKERS * sizeof *tasks);",
            "tasks[i].count = P": "tasks[i] = (struct task){0}; tasks[i].count = P",
        },
        in_short_form=True,
    ),
    Case(
        TUNING,
        OWN,
        "worker_histograms.c",
        40,
        before(C_LINE, "uint32_t bins")
        | {
            "calloc(WORKERS, sizeof(tally_t));": "aligned_alloc(64, WORKERS * sizeof(tally_t));",
            "run_workers(": "__builtin_memset(tallies, 0, 64 * WORKERS); run_workers(",
        },
    ),
    Case(
        TUNING, OWN, "byte_ring.c", 60, before(C_LINE, "atomic_size_t head", "atomic_size_t tail")
    ),
    Case(
        TUNING,
        OWN,
        "global_counters.c",
        40,
        before(C_LINE, "atomic_ulong received", "atomic_uint header_length"),
        in_short_form=True,
    ),
    Case(
        TUNING,
        OWN,
        "old_server.cpp",
        40,
        {
            "std::atomic<unsigned> accepted;\n    unsigned body_length;": (
                "unsigned body_length; char a[64]; std::atomic<unsigned> accepted; char b[64];"
            ),
            "{8, {5}, 12}": "{8, 12, {}, {5}, {}}",
        },
        ("-std=c++14",),
    ),
    Case(TUNING, OWN, "sharded_totals.cpp", 40, before("alignas(64) ", "Shard {")),
    Case(TUNING, OWN, "walkers.cpp", 40, before("alignas(64) ", "Walker {"), in_short_form=True),
    Case(TUNING, ACCURACY, "mutex_slots.rs", 160, before(RUST_LINE, "struct Latencies")),
    Case(TUNING, ACCURACY, "metrics.rs", 160, before(RUST_LINE, "struct Stage")),
    Case(
        TUNING,
        OWN,
        "traffic.rs",
        40,
        {
            "align(32)": "C, align(64)",
            "    incoming: AtomicU64,": "a: [u64; 7], incoming: AtomicU64, b: [u64; 7],",
            "outgoing: 0.into()": "outgoing: 0.into(), a: [0; 7], b: [0; 7]",
            "incoming, outgoing }": "incoming, outgoing, .. }",
            "{traffic:?}": "Traffic {{ length: {length:?}, incoming: {incoming:?}, "
            "outgoing: {outgoing:?} }}",
        },
        in_short_form=True,
    ),
    Case(
        TUNING,
        OWN,
        "go_lanes.go",
        40,
        go_padding(48, "sum   uint64")
        | {
            "{{16, 1}, {18, 2}, {20, 3}, {22, 4}, {24, 5}, {26, 6}}": "{"
            + ", ".join(f"{{width: {16 + 2 * n}, sum: {n + 1}}}" for n in range(6))
            + "}"
        },
    ),
    Case(
        TUNING,
        ACCURACY,
        "go_duplex.go",
        100,
        {
            "maxFrame   int": "maxFrame int\nclosed atomic.Bool\n_ [48]byte",
            "checksum      uint32": "checksum uint32\n_ [44]byte",
            "\tclosed     atomic.Bool": "_ [56]byte",
        },
    ),
    Case(TUNING, ACCURACY, "go_shards.go", 100, go_padding(48, "used uint64")),
    Case(
        HELD_OUT,
        OWN,
        "session_table.c",
        40,
        {
            "    atomic_ulong inserts; /* since the start */\n": "",
            "    atomic_ulong bytes;\n": "",
            "uint64_t salt;": f"uint64_t salt; {C_LINE}atomic_ulong inserts; atomic_ulong bytes;",
            "malloc(sizeof *made)": "aligned_alloc(64, sizeof *made)",
        },
    ),
    Case(
        HELD_OUT,
        OWN,
        "link_meters.cpp",
        40,
        before("alignas(64) ", "uint64_t received_, sent_;"),
    ),
    Case(HELD_OUT, ACCURACY, "particle_moves.cpp", 100, before("alignas(64) ", "Particle {")),
    Case(HELD_OUT, OWN, "gauges.rs", 40, rust_wrapped("PARSED", "STORED", "LOGGED")),
    Case(HELD_OUT, OWN, "running_means.rs", 40, before(RUST_LINE, "pub struct Mean")),
    Case(
        HELD_OUT,
        OWN,
        "go_router.go",
        40,
        {
            "\troutes  uint32\n": "_ [56]byte\n",
            "prefix  int": "prefix int\nroutes uint32\n_ [52]byte",
        },
    ),
    Case(HELD_OUT, OWN, "go_inboxes.go", 40, go_padding(40, "bytes    uint64")),
    Case(
        HELD_OUT,
        OWN,
        "worker_contexts.c",
        40,
        before(C_LINE, "int number;")
        | {"calloc(1, sizeof *made)": "aligned_alloc(64, sizeof *made)"},
    ),
)
