/* Two threads count in global variables, which lie beside a setting that the others read. */
#include <stdatomic.h>

#include "workers.h"

static atomic_ulong received, sent;
static atomic_uint header_length;

static void *serve(void *worker) {
    uint64_t state = seed_for((uintptr_t)worker);
    for (int i = 0; i < 6000; i++) {
        uint64_t request = parse_request(&state, header_length);
        if ((uintptr_t)worker == 0) received += request % 1500;
        if ((uintptr_t)worker == 1) sent += request % 1500;
    }
    return NULL;
}

int main(void) {
    header_length = 16;
    run_workers(serve);
    printf("%lu %lu\n", received, sent);
}
