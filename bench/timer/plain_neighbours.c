/* Each thread increments a plain counter of its own. */
#include "harness.h"

static LINE struct {
    APART volatile long count;
} slots[2];

static void run(int id) {
    for (long i = 0; i < 300000000; i++) slots[id].count++;
}
