// Each worker adds to a shard of its own, under the shard's mutex, inside a template.
#include <array>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "workers.h"

template <class Value, size_t count> class Sharded {
    struct Shard {
        std::mutex lock;
        Value value{};
    };
    std::array<Shard, count> shards_;

  public:
    [[gnu::noinline]] void add(size_t key, Value amount) {
        Shard &shard = shards_[key % count];
        std::lock_guard guard(shard.lock);
        shard.value += amount;
    }
    Value get(size_t key) const { return shards_[key % count].value; }
};

int main() {
    auto totals = std::make_unique<Sharded<uint64_t, WORKERS>>();
    std::vector<std::jthread> workers;
    for (size_t worker = 0; worker < WORKERS; worker++)
        workers.emplace_back([&totals = *totals, worker] {
            uint64_t state = seed_for(worker);
            for (int i = 0; i < 4000; i++) totals.add(worker, parse_request(&state, 16) % 1500);
        });
    workers.clear();
    for (size_t worker = 0; worker < WORKERS; worker++) printf("%lu\n", totals->get(worker));
}
