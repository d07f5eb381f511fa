/* Each thread adds atomically to a counter of its own. */
#include "harness.h"

static LINE struct {
    atomic_long first;
    APART atomic_long second;
} counters;

static void run(int id) {
    atomic_long *mine = id ? &counters.second : &counters.first;
    for (long i = 0; i < 60000000; i++) atomic_fetch_add(mine, 1);
}
