//! What calls return, keep and never come back from.

use hitm_symbols::naming::DataNames;
use object::{Object, ObjectSection};

use super::{BIAS, fields, image};
use crate::program::Program;

const C: &str = "
    #include <stdlib.h>
    struct node { long key, count, spare; };
    struct list { struct node *first; };
    struct node make(long key) { return (struct node){ key, 1, 3 * key }; }
    void grow(struct list *list) {
        void *fresh = malloc(sizeof(struct node));
        ((volatile long *)fresh)[1] = 1;
        list->first = fresh;
    }
    int main(void) { return 0; }";

#[test]
fn the_memory_for_a_result_has_the_functions_type() {
    let program = Program::c(C, "-g -fno-tree-vectorize");
    assert!(fields(&program, "make").contains("- node key"));
}

#[test]
fn new_memory_has_the_type_of_the_pointer_that_it_is_stored_in() {
    assert_eq!(fields(&Program::c(C, "-g"), "grow"), "- list first, - node count");
}

#[test]
fn the_slot_that_a_call_goes_through_is_named_after_its_function() {
    let program = Program::c(C, "-Wl,-z,lazy");
    let (symbols, elf) = (program.symbols(), program.elf());
    let table = elf.section_by_name(".got.plt").unwrap();
    let slots = BIAS + table.address()..BIAS + table.address() + table.size();
    let named = DataNames::new(&symbols).globals_in(image(&program), slots);
    assert!(named.iter().any(|it| it.name == "malloc@got" && it.addresses.clone().count() == 8));
}

const GO: &str = "package main

type Leaf struct{ weight, depth int }
type Pair struct{ left, right *Leaf }
type Other struct{ a, b int }

//go:noinline
func both(p *Pair) (int, *Leaf) { return 0, p.left }

//go:noinline
func spilled(p *Pair, all []int, i int) {
	both(p)
	p.right = nil
	all[i] = 0
}

//go:noinline
func second(p *Pair) int { _, leaf := both(p); return leaf.depth }

//go:noinline
func fresh(n int) any { return &Leaf{depth: n} }

//go:noinline
func pick(value any) int {
	switch it := value.(type) {
	case *Leaf:
		both(nil)
		return it.depth
	case *Other:
		both(nil)
		return it.a
	}
	return 0
}

func main() {
	p := &Pair{&Leaf{}, nil}
	spilled(p, make([]int, 1), pick(fresh(second(p))))
}
";

#[test]
#[ignore = "needs Go"]
fn go_pointers_outlast_calls_and_come_from_the_runtime_with_their_types() {
    for architecture in ["amd64", "arm64"] {
        let script = format!("GOARCH={architecture} go build -o program main.go");
        let program = Program::build("main.go", GO, &script);
        let own = |function| {
            let all = fields(&program, function);
            Vec::from_iter(all.split(", ").filter(|it| it.starts_with("- main."))).join(", ")
        };
        // A check for nil reads the first byte.
        assert_eq!(own("main.spilled"), "- main.Pair left, - main.Pair right");
        assert_eq!(own("main.second"), "- main.Leaf depth");
        assert_eq!(own("main.fresh"), "- main.Leaf depth");
        assert_eq!(own("main.pick"), "- main.Leaf depth, - main.Other a");
        assert!(fields(&program, "main.pick").contains("runtime.g stackguard0"));
    }
}
