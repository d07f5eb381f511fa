/* Each worker has a small histogram of its own, inside its element of one allocated array. */
#include "workers.h"

enum { BINS = 6 };

typedef struct {
    uint32_t bins[BINS];
    uint64_t total;
} tally_t;

static tally_t *tallies;

static __attribute__((noinline)) void count(tally_t *tally, uint64_t length) {
    tally->bins[length % BINS]++;
    tally->total += length % 1500;
}

static void *serve(void *worker) {
    uint64_t state = seed_for((uintptr_t)worker);
    for (int i = 0; i < 5000; i++) count(&tallies[(uintptr_t)worker], parse_request(&state, 16));
    return NULL;
}

int main(void) {
    tallies = calloc(WORKERS, sizeof(tally_t));
    if (!tallies) return 1;
    run_workers(serve);
    for (int i = 0; i < WORKERS; i++) printf("%u %lu\n", tallies[i].bins[0], tallies[i].total);
    free(tallies);
}
