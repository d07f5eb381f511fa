/* Each thread sums into its own element of one heap array. */
#include "harness.h"

struct sums {
    APART long x;
    long xx, xy;
};

static struct sums *sums;
static unsigned char points[4096];

__attribute__((constructor)) static void prepare(void) {
    sums = aligned_alloc(128, 256);
    sums[0] = sums[1] = (struct sums){0};
    for (int i = 0; i < 4096; i++) points[i] = (unsigned char)rand();
}

static void run(int id) {
    volatile struct sums *mine = &sums[id];
    for (int pass = 0; pass < 50000; pass++)
        for (int i = 0; i < 4096; i += 2) {
            mine->x += points[i];
            mine->xx += points[i] * points[i];
            mine->xy += points[i] * points[i + 1];
        }
}
