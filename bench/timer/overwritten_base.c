/* The reader loads a pointer, and its load through it overwrites the pointer's register. */
#include "harness.h"

struct state {
    volatile long count;
    APART volatile long setting;
};
static LINE struct state *volatile current;

__attribute__((constructor)) static void prepare(void) { current = aligned_alloc(128, 256); }

static void run(int id) {
    uint64_t x = 1;
    if (id) {
        for (long i = 0; i < 30000000; i++) x = work(x + current->setting, 10);
    } else {
        struct state *state = current;
        for (long i = 0; i < 30000000; i++) x = work(x, 10), state->count++;
    }
}
