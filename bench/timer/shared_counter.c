/* Both threads add to one counter. */
#include "harness.h"

static LINE atomic_long counter;

static void run(int id) {
    for (long i = 0; i < 30000000; i++) atomic_fetch_add(&counter, id + 1);
}
