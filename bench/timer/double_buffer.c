/* One thread fills a spare buffer while the other reads the published one. */
#include "harness.h"

static LINE struct buffer {
    LINE volatile long value;
} buffers[2];
static LINE struct {
    LINE struct buffer *_Atomic buffer;
} published = {buffers};

static void run(int id) {
    uint64_t x = 1;
    if (id) {
        for (long i = 0; i < 100000000; i++) x = work(x + published.buffer->value, 2);
        return;
    }
    for (int round = 1; round <= 200; round++) {
        struct buffer *spare = &buffers[round % 2];
        for (long i = 0; i < 500000; i++) spare->value += (long)(x = work(x, 2));
        published.buffer = spare;
    }
}
