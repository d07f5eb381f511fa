// Workers carve blocks from one arena, whose cursor and statistics follow its mutex on the heap.
#include <algorithm>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "workers.h"

class Arena {
    std::mutex mutex_;
    size_t capacity_ = 1 << 20;
    size_t cursor_ = 0, blocks_ = 0, resets_ = 0, largest_ = 0;

  public:
    size_t carve(size_t size) {
        std::lock_guard guard(mutex_);
        if (cursor_ + size > capacity_) cursor_ = 0, resets_++;
        blocks_++;
        largest_ = std::max(largest_, size);
        return (cursor_ += size) - size;
    }

    size_t resets() const { return resets_; }
};

static void serve(Arena &arena, uint64_t state) {
    for (int i = 0; i < 4000; i++) state += arena.carve(parse_request(&state, 200) % 4096) | 1;
}

int main() {
    auto arena = std::make_unique<Arena>();
    {
        std::vector<std::jthread> workers;
        for (size_t worker = 0; worker < WORKERS; worker++)
            workers.emplace_back(serve, std::ref(*arena), seed_for(worker));
    }
    printf("%zu\n", arena->resets());
}
