/* One thread reads a line without pause. The other writes to it every 0.1 ms. */
#include "harness.h"

static LINE struct {
    volatile uint64_t result;
    volatile long setting;
} state;

static void run(int id) {
    uint64_t x = 1;
    if (id)
        for (long i = 0; i < 250000000; i++) x = work(x + state.setting, 1);
    else
        for (long i = 0; i < 3000; i++) state.result = x = work(x, 100000);
}
