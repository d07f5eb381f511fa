/* A toy server with three planted faults. The recording beside it is synthetic: see README.md. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Keeps a function whole and under its own name, as it would be in a larger program. */
#define SEPARATE __attribute__((noipa))

enum { WORKERS = 8, CONNS = 48, ROUNDS = 100000, POOL_BYTES = 64 << 20, CONN_OPEN = 1 };

/* False sharing: a connection's owner keeps changing refs, and every worker reads flags. */
struct conn {
    atomic_int refs;
    int fd;
    unsigned flags;
    char peer[52];
    uint64_t bytes_in;
    uint16_t port;
    uint64_t bytes_out;
    char user[40];
};

/* True sharing: every worker adds to requests. */
struct stats {
    _Alignas(64) atomic_ulong requests;
    atomic_ulong errors;
};

struct request {
    uint64_t key;
    uint64_t reply;
};

struct stats stats;
static struct conn *conns;
/* Remote memory: main fills it on node 0, and the workers on node 1 read it. */
static uint64_t *pool;

static inline int conn_is_open(const struct conn *conn)
{
    return *(const volatile unsigned *)&conn->flags & CONN_OPEN;
}

SEPARATE int dispatch(const struct conn *conn)
{
    return conn_is_open(conn) ? WORKERS : -1;
}

SEPARATE int conn_get(struct conn *conn)
{
    return atomic_fetch_add(&conn->refs, 1);
}

SEPARATE int conn_put(struct conn *conn)
{
    return atomic_fetch_sub(&conn->refs, 1);
}

SEPARATE unsigned long count_request(void)
{
    return atomic_fetch_add(&stats.requests, 1);
}

SEPARATE uint64_t pool_read(const uint64_t *slot)
{
    return *slot;
}

SEPARATE void answer(struct request *request)
{
    request->reply = request->key * 0x9e3779b97f4a7c15;
}

static void *worker(void *argument)
{
    size_t self = (size_t)argument;
    struct request *requests = calloc(1024, sizeof *requests);
    for (size_t round = 0; requests && round < ROUNDS; round++) {
        struct conn *own = &conns[(round * WORKERS + self) % CONNS];
        struct request *request = &requests[round % 1024];
        conn_get(own);
        request->key = round + dispatch(&conns[round % CONNS]);
        answer(request);
        if (self >= WORKERS / 2)
            pool_read(&pool[request->reply % (POOL_BYTES / sizeof *pool)]);
        count_request();
        conn_put(own);
    }
    free(requests);
    return NULL;
}

int main(void)
{
    int fd = shm_open("/pool", O_CREAT | O_EXCL | O_RDWR, 0600);
    if (fd < 0 || ftruncate(fd, POOL_BYTES) != 0)
        return 1;
    pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    shm_unlink("/pool");
    conns = aligned_alloc(64, CONNS * sizeof *conns);
    if (pool == MAP_FAILED || !conns)
        return 1;
    memset(pool, 1, POOL_BYTES);
    for (int i = 0; i < CONNS; i++)
        conns[i] = (struct conn){.fd = i, .flags = CONN_OPEN};

    pthread_t threads[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        if (pthread_create(&threads[i], NULL, worker, (void *)i) != 0)
            return 1;
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
