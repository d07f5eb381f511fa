/* One thread polls a stop flag that lies beside the other's count of progress. */
#include "harness.h"

static LINE struct {
    atomic_bool stop;
    APART atomic_long done;
} job;

static void run(int id) {
    uint64_t x = 1;
    if (id) {
        while (!atomic_load_explicit(&job.stop, memory_order_acquire)) x = work(x, 25);
        return;
    }
    for (long i = 0; i < 6000000; i++) {
        x = work(x, 40);
        atomic_store_explicit(&job.done, i, memory_order_release);
    }
    job.stop = 1;
}
