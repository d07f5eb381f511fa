//! Compares inferred names with the compiler's account, in binaries that `bench/naming/run` builds.
//!
//! Usage: `naming_accuracy [--list] BINARY...`. With `--list`, each access is printed too.
//! It fails if under 85% of a binary's accesses are named, or over 0.5% of the checked names are wrong.

mod judge;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use hitm_symbols::module::{Module, ModuleAddress, ModuleId, ModuleKind};
use hitm_symbols::naming::DataNames;
use hitm_symbols::{SymbolPaths, Symbols};
use judge::Outcome::{self, RightField, RightScalar, Unchecked, Wrong};
use judge::judge;
use object::{Object, ObjectSection, ObjectSegment};

const LEAST_NAMED: f64 = 85.0;
const MOST_WRONG: f64 = 0.5;

#[derive(Default)]
struct Tally(BTreeMap<Outcome, u32>);

impl Tally {
    fn add(&mut self, outcome: Outcome) {
        *self.0.entry(outcome).or_default() += 1;
    }

    fn sum(&self, of: &[Outcome]) -> u32 {
        of.iter().filter_map(|it| self.0.get(it)).sum()
    }

    fn checked(&self) -> u32 {
        self.sum(&[RightField, RightScalar, Wrong])
    }
}

fn percent(part: u32, whole: u32) -> f64 {
    100.0 * f64::from(part) / f64::from(whole)
}

/// The outcomes of the names, and those of a control that holds each against another access.
fn measure(path: &Path, lists: bool) -> Result<[Tally; 2], Box<dyn Error>> {
    let bytes = fs::read(path)?;
    let elf = object::File::parse(&*bytes)?;
    let module = Module { path: path.into(), build_id: None, kind: ModuleKind::File };
    let symbols = Symbols::new(&[module], &SymbolPaths::default());
    let mut names = DataNames::new(&symbols);
    let ([mut counts, mut control], mut previous) = (<[Tally; 2]>::default(), None);
    let account = match elf.section_by_name(".truth") {
        Some(section) => section.data()?.to_vec(),
        None => fs::read(path.with_added_extension("truth"))?,
    };
    let mut rest = &account[..];
    while let Some((address, after)) = rest.split_first_chunk() {
        let truth = std::ffi::CStr::from_bytes_until_nul(after)?.to_str()?;
        rest = &after[truth.len() + 1..];
        let address = u64::from_le_bytes(*address);
        let segment = elf.segments().find(|it| address.wrapping_sub(it.address()) < it.size());
        let offset = segment.map(|it| address - it.address() + it.file_range().0);
        let code = ModuleAddress { module: ModuleId(0), offset: offset.ok_or("bad address")? };
        let Some(operand) = symbols.operand(code).filter(|_| !["stack", "table"].contains(&truth))
        else {
            continue;
        };
        let size = operand.size.map_or(1, u64::from);
        let name = names.accessed_by(code);
        let outcome = judge(name.as_ref(), size, truth);
        counts.add(outcome);
        if matches!(outcome, RightField | RightScalar)
            && let Some((other, its_name)) = previous.replace((truth, name.clone()))
            && other != truth
            && its_name != name
        {
            control.add(judge(name.as_ref(), size, other));
        }
        if lists {
            let name = name.unwrap_or_default();
            let ours = [name.variable.or(name.holder), name.type_name, name.field, name.field_type];
            let function = symbols.symbol(code).map_or("", |symbol| symbol.name);
            let ours = ours.map(|it| it.unwrap_or("-".into())).join(" ");
            println!("{outcome:?}\t{address:x}\t{function}\t{ours}\t{truth}");
        }
    }
    Ok([counts, control])
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (flags, paths): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|it| it == "--list");
    let mut status = ExitCode::SUCCESS;
    println!("| Program | Accesses | Named | Checked | With a field | Wrong | Control |");
    println!("|---|---|---|---|---|---|---|");
    for path in paths.iter().map(Path::new) {
        let [counts, control] = measure(path, !flags.is_empty())?;
        let (all, checked, wrong) =
            (counts.0.values().sum(), counts.checked(), counts.sum(&[Wrong]));
        let named = percent(checked + counts.sum(&[Unchecked]), all);
        let wrong_share = percent(wrong, checked);
        let caught = percent(control.sum(&[Wrong]), control.0.values().sum());
        let program = path.file_name().unwrap_or_default().display();
        let fields = counts.sum(&[RightField]);
        println!(
            "| {program} | {all} | {named:.1}% | {checked} | {fields} | {wrong} ({wrong_share:.2}%) | {caught:.0}% |"
        );
        if !(named >= LEAST_NAMED && wrong_share <= MOST_WRONG) {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}
