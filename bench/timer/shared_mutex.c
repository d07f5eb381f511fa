/* Both threads update one total under one mutex. */
#include "harness.h"

static LINE struct {
    pthread_mutex_t lock;
    uint64_t total;
} account = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void run(int id) {
    uint64_t x = id;
    for (long i = 0; i < 4000000; i++) {
        x = work(x, 60);
        pthread_mutex_lock(&account.lock);
        account.total += x;
        pthread_mutex_unlock(&account.lock);
    }
}
