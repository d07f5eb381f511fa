/* Two processes keep their own counters side by side in shared memory. */
#include "harness.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct slot {
    APART atomic_long count;
} *slots;

__attribute__((constructor)) static void prepare(void) {
    slots = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void run(int id) {
    pid_t child = fork();
    if (child) {
        waitpid(child, NULL, 0);
        return;
    }
    uint64_t x = 1;
    for (long i = 0; i < 30000000; i++) x = work(x, 6), atomic_fetch_add(&slots[id].count, 1);
    _exit(0);
}
