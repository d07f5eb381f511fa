/* One thread counts reads and the other writes, in 64 objects chosen at random. */
#include "harness.h"

static LINE struct {
    LINE atomic_long reads;
    APART atomic_long writes;
} objects[64];

static void run(int id) {
    uint64_t x = id + 1;
    for (long i = 0; i < 25000000; i++) {
        x = work(x, 8);
        if (id)
            atomic_fetch_add(&objects[x >> 58].reads, 1);
        else
            atomic_fetch_add(&objects[x >> 58].writes, 1);
    }
}
