/* Each of two neighbouring counters belongs to one short-lived thread after another. */
#include "harness.h"

static LINE struct {
    APART atomic_long count;
} slots[2];

static void *add(void *count) {
    for (long i = 0; i < 3000000; i++) atomic_fetch_add((atomic_long *)count, 1);
    return NULL;
}

static void run(int id) {
    for (int round = 0; round < 20; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, add, &slots[id].count)) abort();
        pthread_join(thread, NULL);
    }
}
