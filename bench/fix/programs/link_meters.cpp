// Each link has a thread that receives and one that sends. Its members depend on their order.
#include <deque>
#include <thread>
#include <vector>

#include "workers.h"

class alignas(64) Link {
  public:
    explicit Link(unsigned frame) : frame_(frame), received_(frame_), sent_(received_ + 1) {}
    [[gnu::noinline]] void receive(uint64_t &state) { received_ += parse_request(&state, frame_); }
    [[gnu::noinline]] void send(uint64_t &state) { sent_ ^= parse_request(&state, frame_); }
    void print() const { printf("%lu %lu\n", received_, sent_); }

  private:
    const unsigned frame_;
    uint64_t received_, sent_;
};

int main() {
    std::deque<Link> links;
    std::vector<std::jthread> threads;
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        if (worker % 2 == 0) links.emplace_back(10 + worker);
        threads.emplace_back([&link = links.back(), worker] {
            uint64_t state = seed_for(worker);
            for (int i = 0; i < 5000; i++) worker % 2 ? link.send(state) : link.receive(state);
        });
    }
    threads.clear();
    for (const Link &link : links) link.print();
}
