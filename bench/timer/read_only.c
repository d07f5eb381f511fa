/* Both threads read one line that nothing writes. */
#include "harness.h"

static LINE volatile long table[8];

static void run(int id) {
    uint64_t x = id;
    for (long i = 0; i < 150000000; i++) x += table[x & 7] + 1;
}
