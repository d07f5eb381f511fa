// Each function makes one access to its data, so that a test can sample it.

#include <pthread.h>

#define ACCESS __attribute__((noinline, used))

struct ring {
    long mask;
    long head;
    long known_tail;
    long tail;
    long known_head;
};

struct worker {
    long bins[16];
    long id;
};

struct job {
    long steps;
    long state;
};

struct sender {
    long packets;
};

struct mixed {
    long hot;
    long limit;
    long warm;
    char name[100];
    long later;
};

_Alignas(64) struct ring ring;
_Alignas(64) struct job jobs[8];
_Alignas(64) char flags[64];
_Alignas(64) struct {
    long seldom[7];
    pthread_mutex_t lock;
} pool;

ACCESS long peek(long *word) { return *word; }
ACCESS void poke(long *word, long value) { *word = value; }
ACCESS void mark(char *flag, char value) { *flag = value; }
ACCESS void set_bin(struct worker *worker, long bin, long count) { worker->bins[bin] = count; }
ACCESS void set_steps(struct job *job, long steps) { job->steps = steps; }
ACCESS void set_packets(struct sender *sender, long packets) { sender->packets = packets; }
ACCESS void set_hot(struct mixed *mixed, long value) { mixed->hot = value; }
ACCESS void set_warm(struct mixed *mixed, long value) { mixed->warm = value; }
ACCESS long get_limit(struct mixed *mixed) { return mixed->limit; }
ACCESS double get_cell(double *cells, long index) { return cells[index]; }
ACCESS void set_cell(double *cells, long index, double value) { cells[index] = value; }
#ifdef __x86_64__
ACCESS void add_one(long *count) { __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }
_Alignas(64) _Bool dirty;
ACCESS void set_dirty(_Bool *flag, _Bool to) { __atomic_store_n(flag, to, __ATOMIC_SEQ_CST); }
#endif
