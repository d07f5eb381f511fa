// Two threads use objects of every kind that an allocator makes. It prints each one's name, start
// and size. Its argument says what else happens meanwhile.
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <thread>
#include <vector>

namespace shop {
struct Account {
  virtual ~Account() = default;
  long opened = 0;
};
struct Savings : Account {
  std::atomic<long> balance{0};
};
struct Loan : Account {
  std::atomic<long> debt{0};
};
struct Queue {
  std::atomic<long> head{0}, tail{0};
};
struct Server {
  long port = 0;
  std::vector<Queue> queues;
};
}  // namespace shop

using Counter = std::atomic<long>;
std::unique_ptr<shop::Account> account;
shop::Server *server;
Counter *plain, *of_thread, *mapped, *aligned, *mapped_aligned, *late;
std::vector<void *> filler;

static void show(const char *name, const void *start, size_t size) {
  printf("%s %zu %zu\n", name, reinterpret_cast<size_t>(start), size);
}

static Counter *made(const char *name, void *start, size_t size) {
  show(name, start, size);
  return static_cast<Counter *>(memset(start, 0, size));
}

static void use(const std::vector<Counter *> &counters, double seconds) {
  auto work = [&] {
    timespec used{};
    while (used.tv_sec + used.tv_nsec / 1e9 < seconds) {
      for (Counter *counter : counters)
        for (int round = 0; round < 500; round++) counter->fetch_add(1);
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
  };
  std::thread first(work), second(work);
  first.join();
  second.join();
}

static void use_all(double seconds) {
  plain = made("plain", malloc(40), 40);  // line: plain
  std::thread([] { of_thread = made("of_thread", calloc(4, 100), 400); }).join();
  mapped = made("mapped", malloc(3 << 20), 3 << 20);
  aligned = made("aligned", aligned_alloc(256, 512), 512);
  mapped_aligned = made("mapped_aligned", memalign(1 << 16, 1 << 20), 1 << 20);
  auto *savings = new shop::Savings;  // line: account
  account.reset(savings);
  show("account", savings, sizeof *savings);
  server = new shop::Server;
  server->queues = std::vector<shop::Queue>(10);  // line: server
  show("server", server->queues.data(), 10 * sizeof(shop::Queue));
  // The data of these looks like the headers of chunks.
  for (size_t i = 0; i < 3000; i++) {
    filler.push_back(malloc(100 + i % 200));
    for (size_t word = 0; word < 12; word++) static_cast<long *>(filler.back())[word] = 0x21;
  }
  for (size_t i = 0; i < filler.size(); i += 3) free(filler[i]);
  late = made("late", malloc(4000), 4000);
  for (size_t word = 0; word < 400; word++) late[word] = 0x21;
  fflush(stdout);
  use({plain + 1, of_thread + 30, mapped + 300000, aligned + 9, mapped_aligned + 70000,
       &savings->balance, &server->queues[7].tail, late + 402},
      seconds);
}

// The second object takes the memory of the first, to which a global still points.
static void reuse(double seconds) {
  auto *savings = new shop::Savings;
  static shop::Savings *volatile stale = savings;
  show("savings", stale, sizeof *savings);
  use({&savings->balance}, seconds);
  delete savings;
  auto loan = std::make_unique<shop::Loan>();
  show("loan", loan.get(), sizeof *loan);
  use({&loan->debt}, seconds);
}

// An overflow overwrites the headers before an object.
static void corrupt(double seconds) {
  char *volatile before = static_cast<char *>(malloc(5000));
  plain = made("plain", malloc(5000), 5000);
  for (long fill : {0x21L, 0L, -1L, 0x7ffffffffff1L}) {
    for (size_t at = 4000; at < 5008; at += 8) memcpy(before + at, &fill, 8);
    use({plain + 2}, seconds / 4);
  }
  fflush(stdout);
  _exit(0);
}

static void ask_politely() {
  volatile size_t too_much = 1UL << 60;
  char *volatile refused = new (std::nothrow) char[too_much];
  printf("%s\n", refused ? "granted" : "refused");
  delete[] refused;
}

extern "C" void ask_for_too_much() {
  struct alignas(512) Wide {
    char bytes[512];
  };
  Wide *volatile wide = new Wide[3];
  memset(wide, 0, sizeof(Wide));
  printf("%zu\n", reinterpret_cast<size_t>(wide) % 512);
  delete[] wide;
  ask_politely();
  try {
    volatile size_t too_much = 1UL << 60;
    filler.push_back(new char[too_much]);
  } catch (const std::bad_alloc &) {
    printf("caught\n");
  }
}

static long read_first(const long *word) { return *word; }

int main(int count, char **words) {
  std::string mode = count > 1 ? words[1] : "";
  double seconds = count > 2 ? atof(words[2]) : 0.6;
  if (mode == "reuse") {
    reuse(seconds);
  } else if (mode == "corrupt") {
    corrupt(seconds);
  } else if (mode == "too-much") {
    ask_for_too_much();
  } else if (mode == "wait") {
    plain = made("plain", aligned_alloc(64, 64), 64);
    show("code", reinterpret_cast<void *>(read_first), 0);
    fflush(stdout);
    getchar();
  } else if (mode == "fork-and-exec") {
    use({plain = made("before", malloc(72), 72)}, seconds / 2);
    fflush(stdout);
    if (fork() == 0) {
      use({plain}, seconds / 2);
      _exit(0);
    }
    execl(words[0], words[0], "all", nullptr);
  } else {
    use_all(seconds);
  }
}
