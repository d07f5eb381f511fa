/* The threads take turns with one line, for STEPS additions each. */
#include "harness.h"

#ifndef STEPS
#define STEPS 4000000
#endif

static LINE atomic_long counters[2];
static LINE struct {
    LINE atomic_int id;
} turn;

static void run(int id) {
    for (long phase = 0; phase < 60000000 / STEPS; phase++) {
        while (atomic_load(&turn.id) != id) {}
        for (long i = 0; i < STEPS; i++) atomic_fetch_add(&counters[id], 1);
        atomic_store(&turn.id, !id);
    }
}
