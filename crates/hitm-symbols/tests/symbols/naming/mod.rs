//! Names for data, in programs of each language built with optimisation.

mod c;
mod calls;
mod damage;
mod holders;
mod kernel;
mod languages;
mod thread_locals;
mod units;

use std::collections::BTreeSet;

use hitm_symbols::naming::{DataName, DataNames, Image};
use object::elf;
use object::read::elf::ProgramHeader;

use crate::program::{Program, at};

/// Where the tests load programs.
const BIAS: u64 = 0x5555_0000_0000;

const C: &str = include_str!("programs/shapes.c");

fn c_program(compiler: &str) -> Program {
    let script = format!("{compiler} -Wl,--build-id main.c -o program");
    Program::build("main.c", C, &script)
}

/// The program as the kernel would map its code: from the start of a page.
fn image(program: &Program) -> Image {
    let object::File::Elf64(file) = program.elf() else { panic!("not a 64-bit ELF file") };
    let mut segments = file.elf_program_headers().iter();
    let code = segments
        .find(|it| {
            it.p_type(file.endian()) == elf::PT_LOAD
                && it.p_flags.get(file.endian()).contains(elf::PF_X)
        })
        .unwrap();
    let (offset, address) = (code.p_offset(file.endian()), code.p_vaddr(file.endian()));
    Image { at: at(offset & !0xfff), runtime: BIAS + (address & !0xfff) }
}

/// `variable type field`, with a dash for each that is unknown.
fn text(name: &DataName) -> String {
    [&name.variable, &name.type_name, &name.field].map(|it| it.as_deref().unwrap_or("-")).join(" ")
}

fn global(program: &Program, symbol: &str, offset: u64, size: u16) -> DataName {
    let address = BIAS + program.symbol(symbol).0 + offset;
    DataNames::new(&program.symbols()).global(image(program), address, Some(size)).expect(symbol)
}

/// The names of all the bytes of a variable that hold data.
fn all_fields(program: &Program, symbol: &str) -> BTreeSet<String> {
    let (symbols, (start, size)) = (program.symbols(), program.symbol(symbol));
    let (mut names, image) = (DataNames::new(&symbols), image(program));
    let named = (0..size).map(|offset| names.global(image, BIAS + start + offset, None).unwrap());
    named.filter_map(|name| name.field_pattern).collect()
}

/// What each instruction of a function is found to touch.
fn touches(program: &Program, function: &str) -> Vec<DataName> {
    let symbols = program.symbols();
    let mut names = DataNames::new(&symbols);
    program.all_of(function).into_iter().filter_map(|at| names.accessed_by(at)).collect()
}

/// The fields that a function is found to touch, sorted and joined.
fn fields(program: &Program, function: &str) -> String {
    let named = touches(program, function).into_iter().filter(|name| name.field.is_some());
    Vec::from_iter(named.map(|name| text(&name)).collect::<BTreeSet<_>>()).join(", ")
}
