// Each thread advances one element of a vector of aggregates, which are then taken apart.
#include <thread>
#include <vector>

#include "workers.h"

struct Walker {
    uint64_t state;
    int64_t position;
};

[[gnu::noinline]] static void step(Walker &walker, uint64_t &state) {
    walker.position += parse_request(&state, 16) % 2 ? 1 : -1;
    walker.state = state;
}

int main() {
    std::vector<Walker> walkers;
    for (size_t worker = 0; worker < WORKERS; worker++) walkers.push_back({seed_for(worker), 100});
    std::vector<std::jthread> threads;
    for (Walker &walker : walkers)
        threads.emplace_back([&walker] {
            uint64_t state = walker.state;
            for (int i = 0; i < 5000; i++) step(walker, state);
        });
    threads.clear();
    for (auto [state, position] : walkers) printf("%lu %ld\n", state, position);
}
