#define KEEP __attribute__((noinline))

struct slot { long head, tail; };
struct pool { struct slot *slots; long *counts; long *total; long **rows; };
long *table;
struct { long x, y; } *points;

KEEP void by_parameter(long *hist, long i) { hist[i]++; }
KEEP void by_field(struct pool *pool, long i) { pool->counts[i]++; }
KEEP void lone(struct pool *pool) { ++*pool->total; }
KEEP void nested(struct pool *pool, long i, long j) { pool->rows[i][j]++; }
KEEP void structs(struct pool *pool, long i) { pool->slots[i].tail++; }
KEEP void unnamed(long i) { points[i].y++; }
KEEP void by_global(long i) { table[i]++; }
KEEP void either(struct pool *pool, long i) { (i & 1 ? pool->counts : table)[i]++; }
KEEP void reused(long *first, long *second, long i) {
    first[i]++;
    __asm__ volatile("" ::: "memory");
    second[i]++;
}
KEEP void region(long *hist, int n) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (int i = 0; i < n; i++) hist[i * 7 % 64]++;
}

int main(void) { return 0; }
