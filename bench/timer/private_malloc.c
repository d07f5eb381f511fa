/* Each thread allocates, fills and frees blocks of its own. */
#include "harness.h"

#include <string.h>

static void run(int id) {
    void *blocks[64] = {0};
    uint64_t x = id + 1;
    for (long i = 0; i < 15000000; i++) {
        x = work(x, 1);
        size_t size = 16 + (x >> 40) % 200;
        free(blocks[x >> 58]);
        blocks[x >> 58] = memset(malloc(size), id + 1, size);
    }
    for (int i = 0; i < 64; i++) free(blocks[i]);
}
