/* A ring between two threads. Each keeps a copy of the other's index, and all lie on one line. */
#include <stdatomic.h>

#include "workers.h"

/* The backlog keeps either thread from waiting for the other, which would blur the timing. */
enum { SLOTS = 1 << 15, BACKLOG = SLOTS / 2, ITEMS = 30000 };

struct ring {
    size_t mask;
    uint8_t *slots;
    atomic_size_t head;
    size_t known_tail;
    atomic_size_t tail;
    size_t known_head;
};

static _Alignas(64) uint8_t slots[SLOTS];
static _Alignas(64) struct ring ring = {SLOTS - 1, slots, 0, 0, 0, 0};

static __attribute__((noinline)) void push(struct ring *r, uint8_t item) {
    size_t head = atomic_load_explicit(&r->head, memory_order_relaxed);
    while (head - r->known_tail > r->mask)
        r->known_tail = atomic_load_explicit(&r->tail, memory_order_acquire);
    r->slots[head & r->mask] = item;
    atomic_store_explicit(&r->head, head + 1, memory_order_release);
}

static __attribute__((noinline)) uint8_t pop(struct ring *r) {
    size_t tail = atomic_load_explicit(&r->tail, memory_order_relaxed);
    while (tail == r->known_head)
        r->known_head = atomic_load_explicit(&r->head, memory_order_acquire);
    uint8_t item = r->slots[tail & r->mask];
    atomic_store_explicit(&r->tail, tail + 1, memory_order_release);
    return item;
}

static void *produce(void *unused) {
    uint64_t state = 1;
    for (int i = 0; i < ITEMS; i++) push(&ring, (uint8_t)parse_request(&state, 16));
    return unused;
}

int main(void) {
    uint64_t state = 2, sum = 0;
    for (int i = 0; i < BACKLOG; i++) push(&ring, 0);
    pthread_t producer;
    if (pthread_create(&producer, NULL, produce, NULL)) return 1;
    for (int i = 0; i < ITEMS; i++) sum += pop(&ring) + parse_request(&state, 16) % 2;
    pthread_join(producer, NULL);
    printf("%lu\n", sum);
}
