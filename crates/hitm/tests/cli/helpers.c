// With -DLIBRARY, locks as a C library has them. Without, a program that takes them.

#include <pthread.h>

#define FUNCTION __attribute__((noinline, used))
// Names the return address of the call before it.
#define MARK(name) __asm__ volatile(".globl " #name "\n.hidden " #name "\n" #name ":")

void take(void *lock);
void unlock(void *lock);

#ifdef LIBRARY

FUNCTION static void swap(int value, int *word) { *word = value; }

FUNCTION static void wait_for(int *lock, int value) {
    swap(value, lock + 1);
    MARK(after_swap);
}

FUNCTION void take(void *lock) { wait_for(lock, 2); }
FUNCTION void unlock(void *lock) { ((int *)lock)[1] = 0; }

#else

struct store {
    pthread_mutex_t cache_lock;
    long hits;
    char apart[208];
    pthread_mutex_t journal_lock;
};

struct bucket {
    pthread_mutex_t lock;
};

FUNCTION long look_up(struct store *store) {
    MARK(reads_hits);
    long hits = *(volatile long *)&store->hits;
    take(&store->cache_lock);
    MARK(look_up_took);
    unlock(&store->cache_lock);
    MARK(look_up_released);
    return hits;
}

FUNCTION static void lock_journal(struct store *store) {
    take(&store->journal_lock);
    MARK(wrapper_took);
}

FUNCTION void append(struct store *store) {
    lock_journal(store);
    MARK(append_took);
}

FUNCTION void insert(struct bucket *bucket) {
    take(&bucket->lock);
    MARK(insert_took);
}

#endif
