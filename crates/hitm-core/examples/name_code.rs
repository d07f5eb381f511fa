//! Names the hexadecimal offsets on standard input, and says how long that took.
//!
//! Usage: `name_code BINARY < offsets`. For a kernel, add the address of `_text`.

use std::error::Error;
use std::time::Instant;
use std::{env, io};

use hitm_core::module::{Module, ModuleAddress, ModuleId, ModuleKind};
use hitm_core::symbols::{SymbolPaths, Symbols};

fn main() -> Result<(), Box<dyn Error>> {
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16);
    let path = env::args().nth(1).ok_or("usage: name_code BINARY [TEXT_ADDRESS] < offsets")?;
    let kind = match env::args().nth(2) {
        Some(text) => ModuleKind::Kernel { anchor: Some(("_text".into(), hex(&text)?)) },
        None => ModuleKind::File,
    };
    let mut places = Vec::new();
    for line in io::stdin().lines() {
        places.push(ModuleAddress { module: ModuleId(0), offset: hex(&line?)? });
    }

    let paths = SymbolPaths { vmlinux: Some(path.clone().into()), ..SymbolPaths::default() };
    let symbols = Symbols::new(&[Module { path: path.into(), build_id: None, kind }], &paths);
    let start = Instant::now();
    let accesses = symbols.operands(&places).iter().flatten().count();
    eprintln!("{accesses} memory operands in {:.1?}", start.elapsed());
    let start = Instant::now();
    let code = symbols.code(&places);
    eprintln!("{} addresses named in {:.1?}", code.len(), start.elapsed());

    let known = |text: Option<String>| text.unwrap_or_else(|| "??".into());
    for (at, code) in places.iter().zip(code) {
        println!("{:#x}\t{}", at.offset, known(code.symbol));
        for frame in code.frames {
            let (function, file) = (known(frame.function), known(frame.file));
            println!("\t{function}\t{file}:{}", frame.line.unwrap_or(0));
        }
    }
    symbols.notes().iter().for_each(|note| eprintln!("{note}"));
    Ok(())
}
