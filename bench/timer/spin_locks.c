/* Each thread takes its own spin lock, from one array of them. */
#include "harness.h"

static LINE struct {
    APART pthread_spinlock_t lock;
} stripes[2];

static void run(int id) {
    uint64_t x = 1;
    pthread_spin_init(&stripes[id].lock, PTHREAD_PROCESS_PRIVATE);
    for (long i = 0; i < 12000000; i++) {
        pthread_spin_lock(&stripes[id].lock);
        x = work(x, 20);
        pthread_spin_unlock(&stripes[id].lock);
    }
}
