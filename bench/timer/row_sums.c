/* Each thread accumulates alternate rows of a matrix into neighbouring results. */
#include "harness.h"

static LINE float matrix[8][2048];
static LINE struct {
    APART float sum;
} results[8];

__attribute__((noinline)) static void add_row(float *sum, const float *row) {
    for (int i = 0; i < 2048; i++) *(volatile float *)sum += row[i] * row[i];
}

static void run(int id) {
    for (int pass = 0; pass < 10000; pass++)
        for (int row = id; row < 8; row += 2) add_row(&results[row].sum, matrix[row]);
}
