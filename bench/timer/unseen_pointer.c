/* As overwritten_base, but no thread ever holds the reader's pointer when it is sampled. */
#include "harness.h"

static LINE struct state {
    volatile long count;
    APART volatile long setting;
} state;
static LINE struct state *volatile current = &state;

static void run(int id) {
    uint64_t x = 1;
    if (id)
        for (long i = 0; i < 30000000; i++) x = work(x + current->setting, 10);
    else
        for (long i = 0; i < 30000000; i++) x = work(x, 10), state.count++;
}
