/* Two threads that share no variable, and still slow each other down. See docs/tutorial.md. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { ROUNDS = 100000000 };

struct stats {
    atomic_long received;
    atomic_long sent;
};

static _Alignas(64) struct stats stats;

static void *receiver(void *unused) {
    for (long i = 0; i < ROUNDS; i++) stats.received++;
    return unused;
}

static void *sender(void *unused) {
    for (long i = 0; i < ROUNDS; i++) stats.sent++;
    return unused;
}

int main(void) {
    pthread_t threads[2];
    if (pthread_create(&threads[0], NULL, receiver, NULL)) return 1;
    if (pthread_create(&threads[1], NULL, sender, NULL)) return 1;
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    printf("received %ld, sent %ld\n", stats.received, stats.sent);
}
