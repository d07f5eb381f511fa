/* Both threads take one lock for reading, which writes its count of readers. */
#include "harness.h"

static LINE pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static void run(int id) {
    uint64_t x = id;
    for (long i = 0; i < 5000000; i++) {
        pthread_rwlock_rdlock(&lock);
        x = work(x, 30);
        pthread_rwlock_unlock(&lock);
    }
}
