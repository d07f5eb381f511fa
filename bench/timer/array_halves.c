/* Each thread updates its half of a large array. One line straddles the middle. */
#include "harness.h"

enum { HALF = 50003 };
static LINE volatile double values[2 * HALF];

static void run(int id) {
    for (int pass = 0; pass < 8000; pass++)
        for (int i = id * HALF; i < (id + 1) * HALF; i++) values[i] = values[i] / 2 + 1;
}
