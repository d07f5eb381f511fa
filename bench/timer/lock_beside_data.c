/* One thread takes a lock that lies beside the other's counter. */
#include "harness.h"

static LINE struct {
    pthread_mutex_t lock;
    APART volatile long count;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void run(int id) {
    uint64_t x = 1;
    if (id)
        for (long i = 0; i < 20000000; i++) {
            pthread_mutex_lock(&state.lock);
            x = work(x, 5);
            pthread_mutex_unlock(&state.lock);
        }
    else
        for (long i = 0; i < 40000000; i++) x = work(x, 5), state.count++;
}
