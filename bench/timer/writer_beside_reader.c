/* One thread counts beside a setting that the other only reads. */
#include "harness.h"

static LINE struct {
    volatile long count;
    APART volatile long setting;
} state;

static void run(int id) {
    uint64_t x = 1;
    if (id)
        for (long i = 0; i < 30000000; i++) x = work(x + state.setting, 10);
    else
        for (long i = 0; i < 30000000; i++) x = work(x, 10), state.count++;
}
