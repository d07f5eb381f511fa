//! Programs of many units, whose functions are analysed side by side.

use super::*;

const UNITS: usize = 12;
const UNIT: &str = "\
struct { int a; long b; } NAMED(data_);
void NAMED(work_)(long n) { NAMED(data_).b = n; }
";

#[test]
fn a_nameless_struct_is_one_type_by_its_address_and_from_prepared_code() {
    let script = format!(
        "for n in $(seq {UNITS}); do cc -O2 -g -c \"-DNAMED(x)=x##$n\" unit.c -o $n.o; done
        echo 'int main() {{}}' | cc -Wl,--build-id *.o -x c - -o program"
    );
    let program = Program::build("unit.c", UNIT, &script);
    let symbols = program.symbols();
    let mut names = DataNames::new(&symbols);
    let code = |unit| program.all_of(&format!("work_{unit}"));
    names.prepare((1..=UNITS).flat_map(code).collect());
    let mut layouts = Vec::new();
    for unit in 1..=UNITS {
        let inferred = code(unit).into_iter().find_map(|at| names.accessed_by(at)).unwrap();
        assert_eq!(text(&inferred), format!("data_{unit} - b"));
        let address = BIAS + program.symbol(&format!("data_{unit}")).0 + 8;
        let layout = names.global(image(&program), address, Some(8)).unwrap().layout.unwrap();
        assert!(inferred.layout.as_ref() == Some(&layout) && !layouts.contains(&layout));
        layouts.push(layout);
    }
}
