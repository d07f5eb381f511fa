/* Each thread passes its own seed, from one array, to the C library's rand_r. */
#include "harness.h"

static LINE struct {
    APART unsigned seed;
} states[2];

static void run(int id) {
    for (long i = 0; i < 50000000; i++) rand_r(&states[id].seed);
}
