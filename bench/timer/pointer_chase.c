/* Each thread follows, and marks, a private list that is too large for the caches. */
#include "harness.h"

enum { NODES = 1 << 19 };

struct node {
    struct node *next;
    long visits[7];
};

static void run(int id) {
    volatile struct node *node = calloc(NODES, sizeof *node);
    if (!node) abort();
    for (long i = 0; i < NODES; i++)
        node[i].next = (struct node *)&node[(i * 40505 + 2 * id + 1) % NODES];
    for (long i = 0; i < 3000000; i++) node->visits[0]++, node = node->next;
}
