#include <atomic>
#include <memory>
#include <thread>
#include <vector>
#define KEEP extern "C" __attribute__((noinline))

struct Stats { long jobs, bytes; };
struct Pool {
    std::vector<Stats> stats;
    std::vector<std::atomic<int>> flags;
    std::unique_ptr<long[]> counts;
};

KEEP void element(Pool &pool, long i) { pool.stats[i].bytes++; }
KEEP void last(Pool &pool) { pool.stats.back().bytes++; }
KEEP void flag(Pool &pool, long i) { pool.flags[i].store(1, std::memory_order_relaxed); }
KEEP void count(Pool &pool, long i) { pool.counts[i]++; }
KEEP void spawn(long *copied, std::vector<int> &borrowed, long i) {
    std::thread([copied, &borrowed, i] { copied[i] += borrowed[i]; }).join();
}

// clang describes a class only where one is constructed.
int main() {
    Pool pool{std::vector<Stats>(1), std::vector<std::atomic<int>>(1), std::make_unique<long[]>(1)};
    std::vector<int> numbers(1);
    spawn(pool.counts.get(), numbers, 0);
}
