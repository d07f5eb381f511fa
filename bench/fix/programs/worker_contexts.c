/* The main thread allocates a small context for each worker, one right after the other. */
#include "workers.h"

struct context {
    int number;
    uint32_t requests;
    uint64_t state;
};

static struct context *contexts[WORKERS];

static struct context *make_context(int number) {
    struct context *made = calloc(1, sizeof *made);
    if (!made) abort();
    *made = (struct context){number, 0, seed_for(number)};
    return made;
}

static __attribute__((noinline)) void handle(struct context *context) {
    uint64_t state = context->state;
    context->requests += parse_request(&state, 16) % 3;
    context->state = state;
}

static void *serve(void *worker) {
    struct context *mine = contexts[(uintptr_t)worker];
    for (int i = 0; i < 5000; i++) handle(mine);
    return NULL;
}

int main(void) {
    for (int i = 0; i < WORKERS; i++) contexts[i] = make_context(i);
    run_workers(serve);
    for (int i = 0; i < WORKERS; i++) printf("%d %u\n", contexts[i]->number, contexts[i]->requests);
}
