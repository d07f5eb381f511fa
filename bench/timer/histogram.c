/* Each thread counts bytes into its own small histogram, beside the other's. */
#include "harness.h"

static LINE struct {
    APART unsigned bins[6];
} histograms[2];
static LINE unsigned char input[1 << 16];

__attribute__((constructor)) static void prepare(void) {
    for (size_t i = 0; i < sizeof input; i++) input[i] = (unsigned char)(rand() % 6);
}

static void run(int id) {
    for (int pass = 0; pass < 4000; pass++)
        for (size_t i = 0; i < sizeof input; i++) histograms[id].bins[input[i]]++;
}
