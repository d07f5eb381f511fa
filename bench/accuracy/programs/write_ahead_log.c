/* Transactions reserve room in one log under a spin lock, and copy their records outside it. */
#include <string.h>

#include "workers.h"

enum { LOG_BYTES = 1 << 14, RECORD_BYTES = 40 };

static struct {
    pthread_spinlock_t lock;
    uint64_t next, previous, records;
    _Alignas(64) unsigned char bytes[LOG_BYTES + RECORD_BYTES];
} journal;

static uint64_t reserve(uint64_t *previous) {
    pthread_spin_lock(&journal.lock);
    uint64_t start = journal.next;
    *previous = journal.previous;
    journal.previous = start;
    journal.next = start + RECORD_BYTES;
    journal.records++;
    pthread_spin_unlock(&journal.lock);
    return start;
}

static void *commit(void *worker) {
    uint64_t state = seed_for((uintptr_t)worker);
    for (int i = 0; i < 3000; i++) {
        uint64_t record[RECORD_BYTES / 8] = {parse_request(&state, 250), state};
        uint64_t start = reserve(&record[2]);
        memcpy(&journal.bytes[start % LOG_BYTES], record, RECORD_BYTES);
    }
    return NULL;
}

int main(void) {
    pthread_spin_init(&journal.lock, PTHREAD_PROCESS_PRIVATE);
    run_workers(commit);
    printf("%lu %u\n", journal.records, journal.bytes[0]);
}
