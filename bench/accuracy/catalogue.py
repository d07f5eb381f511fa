"""The programs of the benchmark, and the set that each belongs to."""

from dataclasses import dataclass
from enum import Enum


class Set(Enum):
    """A program's set is chosen before it is first scored. Once studied, it is for tuning."""

    TUNING = "tuning"
    HELD_OUT = "held-out"


class Origin(Enum):
    OWN = "own"
    SHARED = "shared"
    DEBIAN = "debian"


@dataclass(frozen=True)
class Program:
    name: str
    set: Set
    origin: Origin
    # A file in the origin's folder. For a library it is what drives it, if it brings no driver.
    source: str
    # One access in this many is sampled, to give from 100,000 to 400,000 samples.
    period: int
    flags: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    sockets: int = 1
    in_short_form: bool = False

    @property
    def has_dwarf(self) -> bool:
        return not {NO_DWARF, STRIPPED, RUST_STRIPPED, GO_NO_DWARF}.intersection(self.flags)


def own(
    chosen: Set, source: str, period: int, *flags: str, sockets: int = 1, short: bool = False
) -> Program:
    name = source.partition(".")[0]
    return Program(name, chosen, Origin.OWN, source, period, flags, (), sockets, short)


def shared(source: str, period: int, *flags: str, short: bool = False) -> Program:
    name = source.partition(".")[0] + ("_fixed" if FIXED in flags else "")
    return Program(name, Set.TUNING, Origin.SHARED, source, period, flags, in_short_form=short)


FIXED = "-DFIXED"
NO_DWARF = "-g0"
STRIPPED = "-s"
RUST_STRIPPED = "-Cstrip=symbols"
GO_NO_DWARF = "-ldflags=-w"
DB_BENCH = (
    "--db=db",
    "--benchmarks=fillseq,readrandom",
    "--threads=8",
    "--num=300",
    "--reads=2000",
    "--value_size=32",
)

PROGRAMS = (
    own(Set.TUNING, "stats_monitor.c", 40, short=True),
    own(Set.TUNING, "ticket_lock.c", 80),
    own(Set.TUNING, "rwlock_routes.c", 50, NO_DWARF, short=True),
    own(Set.TUNING, "stencil.c", 20),
    own(Set.TUNING, "table_search.c", 24, sockets=2, short=True),
    own(Set.TUNING, "sharded_mutexes.cpp", 50),
    own(Set.TUNING, "shared_ptr_copies.cpp", 50, STRIPPED),
    own(Set.TUNING, "lru_cache.cpp", 50),
    own(Set.TUNING, "arc_clones.rs", 40, sockets=2, short=True),
    own(Set.TUNING, "mutex_slots.rs", 40),
    own(Set.TUNING, "rate_limiter.rs", 60),
    own(Set.TUNING, "chunked_sort.rs", 50),
    own(Set.TUNING, "go_counters.go", 50),
    own(Set.TUNING, "go_ledger.go", 80),
    own(Set.TUNING, "go_channels.go", 90),
    Program("leveldb", Set.TUNING, Origin.DEBIAN, "", 130, arguments=DB_BENCH),
    own(Set.TUNING, "seqlock_quotes.c", 50),
    own(Set.TUNING, "mcs_lock.c", 80),
    own(Set.TUNING, "striped_table.c", 40, sockets=2),
    own(Set.TUNING, "histogram.c", 40, STRIPPED),
    own(Set.TUNING, "work_queue.cpp", 50),
    own(Set.TUNING, "config_beside_counter.cpp", 50),
    own(Set.TUNING, "private_maps.cpp", 50),
    own(Set.TUNING, "rwlock_registry.rs", 40),
    own(Set.TUNING, "metrics.rs", 40, RUST_STRIPPED),
    own(Set.TUNING, "log_channel.rs", 60),
    own(Set.TUNING, "go_shards.go", 50, GO_NO_DWARF),
    own(Set.TUNING, "go_matrix.go", 100),
    own(Set.TUNING, "regression.c", 8),
    own(Set.TUNING, "epochs.c", 50, NO_DWARF),
    own(Set.TUNING, "card_table.rs", 40),
    Program("sqlite", Set.TUNING, Origin.DEBIAN, "sqlite_connections.c", 80),
    own(Set.TUNING, "buffer_pins.c", 50, sockets=2),
    own(Set.TUNING, "timer_wheels.c", 50),
    own(Set.TUNING, "clock_cache.c", 50),
    own(Set.TUNING, "work_stealing.cpp", 60),
    own(Set.TUNING, "sparse_descent.cpp", 50),
    own(Set.TUNING, "symbol_table.rs", 50),
    own(Set.TUNING, "go_balancer.go", 50),
    own(Set.TUNING, "go_sparse_rows.go", 30, GO_NO_DWARF),
    own(Set.TUNING, "go_duplex.go", 50),
    Program("mimalloc", Set.TUNING, Origin.DEBIAN, "mimalloc_messages.c", 50),
    own(Set.TUNING, "log_sink.cpp", 50),
    own(Set.TUNING, "session_store.rs", 50),
    own(Set.TUNING, "go_nearest_word.go", 24),
    own(Set.TUNING, "go_tenants.go", 60),
    shared("clean.c", 32),
    shared("mutex.c", 20, short=True),
    shared("neighbour.c", 12),
    shared("neighbour.c", 12, FIXED),
    shared("openmp.c", 48, "-fopenmp"),
    shared("openmp.c", 16, "-fopenmp", FIXED),
    shared("pool.cc", 12, short=True),
    shared("pool.cc", 12, FIXED),
    shared("progress.c", 2, short=True),
    shared("progress.c", 2, FIXED, short=True),
    shared("spsc.c", 16),
    shared("spsc.c", 16, FIXED),
    own(Set.HELD_OUT, "free_list.c", 60),
    own(Set.HELD_OUT, "option_prices.cpp", 20, STRIPPED),
    own(Set.HELD_OUT, "gravity.cpp", 16),
    own(Set.HELD_OUT, "k_means.cpp", 24),
    own(Set.HELD_OUT, "connection_pool.rs", 40),
    own(Set.HELD_OUT, "batched_counts.rs", 40, sockets=2),
    own(Set.HELD_OUT, "counting_allocator.rs", 60, RUST_STRIPPED),
    own(Set.HELD_OUT, "interface_checks.rs", 40),
    own(Set.HELD_OUT, "go_jitter.go", 60),
    own(Set.HELD_OUT, "go_contexts.go", 70),
    own(Set.HELD_OUT, "malloc_handoff.c", 50),
    own(Set.HELD_OUT, "page_rank.cpp", 40),
    own(Set.HELD_OUT, "client_quotas.c", 50),
    own(Set.HELD_OUT, "path_walk.c", 50, sockets=2),
    own(Set.HELD_OUT, "run_queues.c", 50),
    own(Set.HELD_OUT, "sequenced_ring.cpp", 60),
    own(Set.HELD_OUT, "count_min.rs", 50),
    own(Set.HELD_OUT, "go_stages.go", 50),
    own(Set.HELD_OUT, "go_columns.go", 40, GO_NO_DWARF),
    own(Set.HELD_OUT, "particle_moves.cpp", 40, STRIPPED),
    own(Set.HELD_OUT, "hazard_pointers.c", 50),
    own(Set.HELD_OUT, "order_book.cpp", 50),
    own(Set.HELD_OUT, "batch_reports.rs", 40),
    own(Set.HELD_OUT, "write_ahead_log.c", 60),
    own(Set.HELD_OUT, "packet_ports.c", 40),
    own(Set.HELD_OUT, "arena_blocks.cpp", 50),
    own(Set.HELD_OUT, "breadth_first.rs", 12),
    own(Set.HELD_OUT, "latency_window.rs", 50),
    own(Set.HELD_OUT, "go_scanners.go", 50),
)
