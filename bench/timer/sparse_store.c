/* The writer's plain store comes once in a long stretch of other work. */
#include "harness.h"

static LINE struct {
    volatile uint64_t result;
    APART volatile long setting;
} state;

static void run(int id) {
    uint64_t x = 1;
    if (id)
        for (long i = 0; i < 15000000; i++) x = work(x + state.setting, 20);
    else
        for (long i = 0; i < 3000000; i++) state.result = x = work(x, 100);
}
