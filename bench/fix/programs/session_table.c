/* What every lookup reads alternates with what the one writer counts, in an allocated table. */
#include <stdatomic.h>

#include "workers.h"

typedef struct table table;

struct table {
    uint64_t mask;
    atomic_ulong inserts; /* since the start */
    uint32_t *buckets;
    atomic_ulong bytes;
    uint64_t salt;
};

static table *sessions;

static table *make_table(uint64_t size) {
    table *made = malloc(sizeof *made);
    if (!made) abort();
    *made = (table){.mask = size - 1, .buckets = calloc(size, sizeof(uint32_t)), .salt = 77};
    return made;
}

static __attribute__((noinline)) uint32_t look_up(const table *in, uint64_t key) {
    return in->buckets[(key ^ in->salt) & in->mask];
}

static __attribute__((noinline)) void note_insert(table *in, uint64_t bytes) {
    in->inserts++;
    in->bytes += bytes;
}

static void *serve(void *worker) {
    uint64_t state = seed_for((uintptr_t)worker), found = 0;
    for (int i = 0; i < 5000; i++) {
        uint64_t key = parse_request(&state, 20);
        if (worker) found += look_up(sessions, key);
        else note_insert(sessions, key % 100);
    }
    return (void *)found;
}

int main(void) {
    sessions = make_table(256);
    run_workers(serve);
    printf("%lu %lu\n", sessions->inserts, sessions->bytes);
}
