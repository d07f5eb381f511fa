/* Each port has a thread that receives and one that sends. Their counts lie in the port's struct. */
#include "workers.h"

struct direction {
    uint64_t packets, bytes, dropped;
};

static struct port {
    _Alignas(64) uint32_t largest;
    struct direction received, sent;
} ports[WORKERS / 2];

static __attribute__((noinline)) void account(const struct port *port, struct direction *counts,
                                              uint32_t size) {
    if (size > port->largest) {
        counts->dropped++;
        return;
    }
    counts->packets++;
    counts->bytes += size;
}

static void *forward(void *worker) {
    uintptr_t number = (uintptr_t)worker;
    uint64_t state = seed_for(number);
    struct port *port = &ports[number / 2];
    for (int i = 0; i < 12000; i++)
        account(port, number % 2 ? &port->sent : &port->received, parse_request(&state, 40) % 1600);
    return NULL;
}

int main(void) {
    for (int i = 0; i < WORKERS / 2; i++) ports[i].largest = 1500;
    run_workers(forward);
    printf("%lu\n", ports[0].sent.bytes);
}
