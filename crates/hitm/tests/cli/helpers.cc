// Data that the standard library touches on the program's behalf.

#include <memory>
#include <optional>

struct Config {
    long limit;
};

struct Session {
    std::optional<long> deadline;
};

extern "C" void share(void *place, const std::shared_ptr<Config> &config) {
    new (place) std::shared_ptr<Config>(config);
}

extern "C" long deadline_of(Session *session) { return *session->deadline; }
