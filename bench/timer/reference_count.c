/* Both threads take and drop references to one object. */
#include "harness.h"

static LINE atomic_int references = 1;

__attribute__((noinline)) static void take(atomic_int *count) { atomic_fetch_add(count, 1); }

__attribute__((noinline)) static void drop(atomic_int *count) {
    if (atomic_fetch_sub(count, 1) == 1) abort();
}

static void run(int id) {
    uint64_t x = id;
    for (long i = 0; i < 8000000; i++) take(&references), x = work(x, 30), drop(&references);
}
