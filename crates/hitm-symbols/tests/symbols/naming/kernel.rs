//! The kernel's globals and fields. Small programs stand in for it.

use hitm_symbols::module::{Module, ModuleKind};
use hitm_symbols::naming::{DataNames, Image};
use hitm_symbols::{Problem, SymbolPaths, Symbols};

use super::text;
use crate::kernel::{MODULE, TEXT, kernel, running, with_kallsyms};
use crate::program::{Program, at, from_copies, problems};

const KERNEL: Image = Image { at: at(TEXT), runtime: TEXT };

const SOURCE: &str = "
    struct rq { long clock; struct rq *next; } runqueue;
    long tick(int cpu, struct rq *rq) { return rq->next->clock + cpu; }
    int main(void) { return 0; }";

fn vmlinux(flags: &str) -> Program {
    Program::c(SOURCE, &format!("{flags} -no-pie -Wl,--defsym=_text=_start"))
}

/// What pahole would make of [`SOURCE`], but that `next` has the type `next_type`.
fn btf(next_type: u32) -> Vec<u8> {
    let strings = b"\0long\0rq\0clock\0next\0runqueue\0tick\0";
    let types: [&[u32]; 6] = [
        &[1, 1 << 24, 8, 64],
        &[6, 4 << 24 | 2, 16, 9, 1, 0, 15, next_type, 64],
        &[0, 2 << 24, 2],
        &[20, 14 << 24, 2, 1],
        &[0, 13 << 24 | 2, 1, 0, 1, 0, 3],
        &[29, 12 << 24, 5],
    ];
    encoded(&types, strings)
}

fn encoded(types: &[&[u32]], strings: &[u8]) -> Vec<u8> {
    let size = 4 * types.concat().len() as u32;
    let header = [0x0001_eb9f, 24, 0, size, size, strings.len() as u32];
    let words = header.into_iter().chain(types.concat());
    words.flat_map(u32::to_le_bytes).chain(strings.iter().copied()).collect()
}

fn symbols(image: &Program) -> Symbols {
    let (vmlinux, symfs) = (Some(image.path("program")), Some(image.path("root")));
    Symbols::new(
        &[kernel(image.build_id(), TEXT)],
        &SymbolPaths { vmlinux, symfs, ..image.paths() },
    )
}

/// The name of `runqueue.next`, and those of what `tick` touches.
fn names(image: &Program, symbols: &Symbols) -> Vec<String> {
    let mut names = DataNames::new(symbols);
    let global = names.global(KERNEL, running(image, "runqueue")[8].offset, Some(8));
    let inferred = running(image, "tick").into_iter().filter_map(|at| names.accessed_by(at));
    global.into_iter().chain(inferred).map(|name| text(&name)).collect()
}

const NAMES: [&str; 3] = ["runqueue rq next", "- rq next", "- rq clock"];

#[test]
fn dwarf_names_data_wherever_kaslr_put_it() {
    let image = vmlinux("-g");
    assert_eq!(names(&image, &symbols(&image)), NAMES);
}

#[test]
fn btf_serves_from_the_image_or_from_a_copy_of_sysfs() {
    let image = vmlinux("");
    assert_eq!(names(&image, &symbols(&image)), ["runqueue - -"]);
    image.write("root/sys/kernel/btf/vmlinux", btf(3));
    assert_eq!(names(&image, &symbols(&image)), NAMES);
    let copied = from_copies(&image, &symbols(&image), kernel(image.build_id(), TEXT));
    assert_eq!(names(&image, &copied), NAMES);
    image.run("objcopy --add-section .BTF=root/sys/kernel/btf/vmlinux program; rm -r root");
    assert_eq!(names(&image, &symbols(&image)), NAMES);
}

#[test]
fn bad_btf_costs_only_the_fields() {
    let image = vmlinux("");
    let holds_itself = btf(2);
    for bytes in [&btf(3)[..60], b"BTF", &holds_itself] {
        image.write("root/sys/kernel/btf/vmlinux", bytes);
        let symbols = symbols(&image);
        assert!(names(&image, &symbols)[0].starts_with("runqueue "));
        assert!(problems(&symbols).iter().any(|it| matches!(it, Problem::Damaged { .. })));
    }
    for index in 0..btf(3).len() {
        for byte in [0, 3, 0x7f, 0xff] {
            let mut bytes = btf(3);
            bytes[index] = byte;
            image.write("root/sys/kernel/btf/vmlinux", bytes);
            names(&image, &symbols(&image));
        }
    }
}

#[test]
fn a_modules_variables_are_placed_by_kallsyms_and_typed_by_name() {
    let script = "cc -O2 -g -c main.c; ld -r --build-id main.o -o program";
    let object = Program::build("main.c", SOURCE, script);
    let module = Module { kind: ModuleKind::KernelModule { start: MODULE }, ..object.module() };
    let list = format!(
        "{TEXT:x} T _text\n{MODULE:x} t tick\t[program]\n{:x} b runqueue\t[program]\n",
        MODULE + 0x5000
    );
    let symbols = with_kallsyms(&object, &[module], &list);
    let (mut names, image) = (DataNames::new(&symbols), Image { at: at(MODULE), runtime: MODULE });
    assert_eq!(text(&names.global(image, MODULE + 0x5008, None).unwrap()), NAMES[0]);
    assert_eq!(names.global(image, MODULE + 0x5010, None), None);
}

#[test]
fn a_modules_btf_continues_the_kernels() {
    let source = "struct rq; struct port { long sent; struct rq *queue; };
        long send(struct port *port) { return *(long *)port->queue; }";
    let object =
        Program::build("main.c", source, "cc -O2 -c main.c; ld -r --build-id main.o -o program");
    // The kernel has 6 types, of which 1 is `long` and 3 is `struct rq *`, and 34 bytes of strings.
    let types: [&[u32]; 4] = [
        &[34, 4 << 24 | 2, 16, 39, 1, 0, 44, 3, 64],
        &[0, 2 << 24, 7],
        &[0, 13 << 24 | 1, 1, 0, 8],
        &[50, 12 << 24, 9],
    ];
    let own = encoded(&types, b"port\0sent\0queue\0send\0");
    let module = Module { kind: ModuleKind::KernelModule { start: MODULE }, ..object.module() };
    let names = || sent_by(&object, &module);
    let copy = object.write(format!("root{}", module.path.display()), &object.bytes);
    object.write("root/sys/kernel/btf/program", &own);
    assert!(names().is_empty(), "the kernel's is missing");
    object.write("root/sys/kernel/btf/vmlinux", btf(3));
    assert_eq!(names(), ["- port queue", "- rq clock"]);
    let add = "objcopy --add-section .BTF=root/sys/kernel/btf/program";
    object.run(&format!("{add} {}; rm root/sys/kernel/btf/program", copy.display()));
    assert_eq!(names(), ["- port queue", "- rq clock"]);
}

#[test]
#[ignore = "needs pahole"]
fn a_modules_btf_is_read_as_pahole_writes_it() {
    let source = format!(
        "{SOURCE} struct port {{ long sent; struct rq *queue; }};
        long send(struct port *port) {{ return port->queue->clock; }}"
    );
    let script = "cc -O2 -g -c main.c; ld -r --build-id main.o -o program; mkdir -p root/sys/kernel/btf
        sed '$d' main.c | sed 's/struct port.*//' | cc -O2 -g -x c - -o base
        pahole --btf_encode_detached=root/sys/kernel/btf/vmlinux base
        pahole --btf_base=root/sys/kernel/btf/vmlinux --btf_encode_detached=root/sys/kernel/btf/program program
        strip -g program";
    let object = Program::build("main.c", &source, script);
    let module = Module { kind: ModuleKind::KernelModule { start: MODULE }, ..object.module() };
    object.write(format!("root{}", module.path.display()), &object.bytes);
    assert_eq!(sent_by(&object, &module), ["- port queue", "- rq clock"]);
}

/// What `send` touches in a module, given the files under `root`.
fn sent_by(object: &Program, module: &Module) -> Vec<String> {
    let paths = SymbolPaths { symfs: Some(object.path("root")), ..object.paths() };
    let symbols = Symbols::new(&[module.clone(), kernel(None, TEXT)], &paths);
    let (mut names, (start, size)) = (DataNames::new(&symbols), object.symbol("send"));
    let code = (start..start + size).map(|offset| at(MODULE + offset));
    code.filter_map(|at| names.accessed_by(at)).map(|name| text(&name)).collect()
}
