// Globals that point to the heap. Each function makes one access, so that a test can sample it.

#include <pthread.h>

#define ACCESS __attribute__((noinline, used))

struct queue {
    long head, tail;
};
struct worker {
    long id;
    struct queue *queue;
    long rest[4];
};
struct order {
    long price, count;
};

pthread_mutex_t *item_locks;
struct worker *workers;
struct queue *inbox, *outbox;

// As in a library that knows nothing of the program's types.
ACCESS void put(void *at, long value) { *(long *)at = value; }
ACCESS long get(void *at) { return *(long *)at; }

ACCESS void set_price(struct order *order, long price) { order->price = price; }

// GCC merges these two, and describes the code of only one.
#define WAITS(type, field)                                        \
    static void wait_for_##field(struct type *it) {               \
        while (!__atomic_load_n(&it->field, __ATOMIC_RELAXED)) {} \
    }                                                             \
    void (*type##_waiter)(struct type *) = wait_for_##field;
WAITS(queue, head)
WAITS(order, price)
