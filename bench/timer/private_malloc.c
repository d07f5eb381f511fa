/* Each thread allocates, fills and frees blocks of its own. */
#include "harness.h"

#include <string.h>

/* The analyzer loses track of pointers that are stored at a computed index. */
#pragma GCC diagnostic ignored "-Wanalyzer-malloc-leak"

static void run(int id) {
    void *blocks[64] = {0};
    uint64_t x = id + 1;
    for (long i = 0; i < 15000000; i++) {
        x = work(x, 1);
        size_t size = 16 + (x >> 40) % 200;
        free(blocks[x >> 58]);
        void *block = malloc(size);
        if (!block) abort();
        blocks[x >> 58] = memset(block, id + 1, size);
    }
    for (int i = 0; i < 64; i++) free(blocks[i]);
}
