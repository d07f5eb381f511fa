// C++14, whose `new` ignores alignment. An aggregate's settings lie beside the acceptor's counter.
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "workers.h"

struct Server {
    unsigned header_length;
    std::atomic<unsigned> accepted;
    unsigned body_length;
};

[[gnu::noinline]] static uint64_t handle(const Server &server, uint64_t &state) {
    uint64_t header = parse_request(&state, server.header_length);
    return header ^ parse_request(&state, server.body_length);
}

[[gnu::noinline]] static void accept(Server &server) { server.accepted++; }

int main() {
    std::unique_ptr<Server> server(new Server{8, {5}, 12});
    std::atomic<uint64_t> digest{0};
    std::vector<std::thread> workers;
    for (size_t worker = 1; worker < WORKERS; worker++)
        workers.emplace_back([&settings = *server, &digest, worker] {
            uint64_t state = seed_for(worker), sum = 0;
            for (int i = 0; i < 4000; i++) sum += handle(settings, state);
            digest += sum;
        });
    for (uint64_t state = seed_for(0), i = 0; i < 4000; i++) {
        parse_request(&state, 20);
        accept(*server);
    }
    for (auto &worker : workers) worker.join();
    printf("%u %lu\n", server->accepted.load(), digest.load());
}
