use super::project::*;

const STATS: &str = "struct Stats {\n    long in;\n    long out;\n};\n";

fn program(standard: u32, declarations: &str, count: &str, main: &str) -> Project {
    let compiler = format!("g++ -std=c++{standard} -g -fPIE -pie -Wall -Wextra -Wpedantic -Werror");
    let includes = "#include <cstdio>\n#include <cstdlib>\n#include <new>\n#include <vector>\n";
    let probe = format!("__attribute__((aligned(64))) Stats probe{count};");
    Project::new(
        &compiler,
        "main.cpp",
        format!("{includes}{declarations}\n{probe}\nint main() {{\n{main}\n}}\n"),
    )
}

#[test]
#[ignore = "needs g++"]
fn alignment_is_relied_on_only_where_new_gives_it() {
    let main = r#"auto *s = new Stats{1, 2}; std::printf("%ld %ld", s->in, s->out);"#;
    let patched = |standard, more: &str, main: &str| {
        program(standard, &[STATS, more].concat(), "", main).record(WORDS).patched()
    };
    let (aligned, padded) = ("    alignas(64) long out;", ": 64;\n    long out;");
    assert_has(&patched(17, "", main), aligned);
    assert_has(&patched(14, "", "Stats s{1, 2}; return s.out - 2;"), aligned);
    assert_has(&patched(14, "", main), padded);
    assert_has(&patched(14, "struct Server : Stats {};", "std::vector<Server> all(2);"), padded);
    let own_new =
        "struct Server { Stats own; void *operator new(size_t n) { return malloc(n); } };";
    assert_has(&patched(17, own_new, "return !new Server;"), padded);
    let pool = "template <class T> struct Pool { T *get() { return (T *)malloc(sizeof(T)); } };";
    assert_has(&patched(17, pool, "return !Pool<Stats>().get();"), padded);
}

#[test]
#[ignore = "needs g++"]
fn padding_is_no_member_to_bindings_and_comparisons() {
    let declaration = "struct Stats {\n    long in, out;\n    bool operator==(const Stats &) const = default;\n};";
    let main = r#"auto *s = new (malloc(sizeof(Stats))) Stats{1, 2}; auto [in, out] = *s;
        std::printf("%ld %ld %d", in, out, *s == Stats{1, 2});"#;
    let project = program(20, declaration, "[4]", main).record(PAIRS);
    assert_has(&project.patched(), ": 64;\n};");
    assert_eq!(project.symbol("probe").count(), 4 * 80);
}

#[test]
#[ignore = "needs g++"]
fn members_keep_the_order_in_which_they_are_constructed() {
    let declaration = "int made;
class Stats {
  public:
    Stats() : a{++made}, b(++made) {}
    void print() const { std::printf(\"%ld %ld %ld %ld\", a, b, c, d); }
    static int count;
    enum class Kind { one };
  private:
    long a;
    [[maybe_unused]] long b;
    long c = ++made;
    long d{++made};
};";
    let project = program(17, declaration, "", "probe.print();");
    let source = project.record_all(&[WORDS, [("probe", 16), ("probe", 24)]]).patched();
    assert_has(&source, "[[maybe_unused]] alignas(64) long b;");
    assert_has(&source, "alignas(64) long d{++made};");
}

#[test]
#[ignore = "needs g++"]
fn a_template_is_aligned_once_whatever_surrounds_its_name() {
    let declaration = "template <class T>\nstruct\n#ifdef WIDE\nalignas(128)\n#endif\nSlot { T in, out; };\nusing Stats = Slot<long>;";
    let project = program(17, declaration, "[4]", "").record(PAIRS);
    assert_has(&project.patched(), "objects.\ntemplate <class T>\nstruct alignas(64)\n#ifdef");
    assert_eq!(project.symbol("probe").count(), 4 * 64);
}

#[test]
#[ignore = "needs g++"]
fn buffers_bytes_and_c_linkage_get_advice() {
    let left = |declarations: &str, main, reason| {
        program(17, declarations, "", main).record(WORDS).assert_left(reason)
    };
    left(STATS, "alignas(8) char room[16]; new (room) Stats;", "placed in a buffer");
    left(STATS, "return *reinterpret_cast<const char *>(&probe);", "converted to another type");
    let save = "template <class T> void save(const T &it) { fwrite(&it, sizeof(T), 1, stdout); }";
    left(&[STATS, save].concat(), "save(probe);", "used as bytes");
    left(&format!("#include <atomic>\n{STATS}std::atomic<Stats> last;"), "", "one atomic value");
    left(&format!("extern \"C\" {{\n{STATS}}}"), "", "outside this folder");
}

#[test]
#[ignore = "needs g++"]
fn the_atomics_of_a_global_array_are_wrapped() {
    let text = "#include <array>\n#include <atomic>\nalignas(64) std::array<std::atomic<long>, 4> probe{};
int main() { long sum = ++probe[1]; for (auto &it : probe) sum += it; return sum + 2 - probe.size(); }\n";
    let project = Project::new("g++ -g -fPIE -pie -Wall -Werror", "main.cpp", text).record(WORDS);
    assert_has(&project.patched(), "std::array<probe_slot, 4> probe{};");
}

#[test]
#[ignore = "needs g++"]
fn names_with_initialisers_in_one_declaration_are_parted() {
    let declaration = "#include <atomic>\nstruct Stats {\n    std::atomic<long> in{1}, out{2};\n};";
    let project =
        program(17, declaration, "", "std::printf(\"%ld\", probe.out.load());").record(WORDS);
    assert_has(&project.patched(), "    alignas(64) std::atomic<long> out{2};");

    let text = "#include <atomic>\nstd::atomic<long> in{1}, out{2};\nint main() { return in + 1 - out; }\n";
    let project =
        Project::new("g++ -g -fPIE -pie", "main.cpp", text).record([("in", 0), ("out", 0)]);
    project.patched();
    assert_eq!(["in", "out"].map(|name| project.symbol(name).start % 64), [0, 0]);
}
