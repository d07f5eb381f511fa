/* One thread adds to a line without pause. The other does so every 0.1 ms. */
#include "harness.h"

static LINE atomic_long counters[2];

static void run(int id) {
    uint64_t x = 1;
    if (id)
        for (long i = 0; i < 120000000; i++) atomic_fetch_add(&counters[1], 1);
    else
        for (long i = 0; i < 300000000; i++) {
            x = work(x, 1);
            if (i % 100000 == 0) atomic_fetch_add(&counters[0], 1);
        }
}
