// The nanoseconds that one call of the allocator takes, with two threads that keep blocks of 16 to
// 255 bytes. Run it alone, and under `hitm record --allocations -F 1`, which all but stops the timer.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

static double seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec + used.tv_nsec / 1e9;
}

// Replaces one of so many live blocks at a time. A size of 0 only frees it.
template <class Replace>
static double time_calls(size_t live, Replace replace) {
  const size_t rounds = 4'000'000;
  std::vector<void *> blocks(live);
  unsigned random = 1;
  double start = 0;
  for (size_t round = 0; round < live + rounds; round++) {
    if (round == live) start = seconds();
    random = random * 1664525 + 1013904223;
    void *&block = blocks[round < live ? round : (random >> 8) % live];
    block = replace(block, 16 + (random >> 24) % 240);
    *static_cast<volatile char *>(block) = 1;
  }
  double each = (seconds() - start) * 1e9 / (2 * rounds);
  for (void *block : blocks) replace(block, 0);
  return each;
}

template <class Replace>
static void report(const char *name, Replace replace) {
  for (size_t live : {64, 4096, 262144}) {
    double other = 0;
    std::thread second([&] { other = time_calls(live, replace); });
    double own = time_calls(live, replace);
    second.join();
    printf("%s, %6zu live: %5.1f ns\n", name, live, (own + other) / 2);
  }
}

int main() {
  report("malloc and free", [](void *old, size_t size) {
    return free(old), size ? malloc(size) : nullptr;
  });
  report("new and delete ", [](void *old, size_t size) {
    return operator delete(old), size ? operator new(size) : nullptr;
  });
}
