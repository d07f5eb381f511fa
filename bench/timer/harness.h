/* Runs run(0) and run(1) on two threads. -DPADDED moves each APART member to a line of its own. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LINE _Alignas(128)
#ifdef PADDED
#define APART LINE
#else
#define APART
#endif

static void run(int id);

/* Arithmetic that touches no memory, at about a nanosecond a round. */
static inline uint64_t work(uint64_t x, int rounds) {
    for (int round = 0; round < rounds; round++) {
        x = x * 6364136223846793005u + 1;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}

/* On a busy machine the scheduler may otherwise leave both threads on one CPU. */
static void pin(int id) {
    cpu_set_t allowed, own;
    CPU_ZERO(&own);
    if (sched_getaffinity(0, sizeof allowed, &allowed)) abort();
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ % 2 == id) CPU_SET(cpu, &own);
    if (sched_setaffinity(0, sizeof own, &own)) abort();
}

static void *start(void *id) {
    pin((int)(intptr_t)id);
    run((int)(intptr_t)id);
    return NULL;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Prints the seconds that the threads took. */
int main(void) {
    double begin = now();
    pthread_t threads[2];
    for (intptr_t id = 0; id < 2; id++)
        if (pthread_create(&threads[id], NULL, start, (void *)id)) return 1;
    for (int id = 0; id < 2; id++) pthread_join(threads[id], NULL);
    printf("%f\n", now() - begin);
    return 0;
}
