//! Call chains as perf draws them.

use std::io::{self, Write};

use hitm_core::views::c2c::Calls;

const MARGIN: &str = "            ";
/// What follows the bar, or the lack of one, at each level.
const STEP: &str = "          ";

pub fn write(out: &mut dyn Write, calls: &[Calls]) -> io::Result<()> {
    match calls {
        [] => return Ok(()),
        // A single trunk needs no percentage.
        [trunk] if trunk.is_whole_row => {
            writeln!(out, "{MARGIN}|")?;
            for (index, frame) in trunk.frames.iter().enumerate() {
                writeln!(out, "{MARGIN}{}{frame}", if index == 0 { "---" } else { "   " })?;
            }
            write_branches(out, &trunk.branches, &format!("{MARGIN}   "))?;
        }
        _ => write_branches(out, calls, MARGIN)?,
    }
    writeln!(out)
}

fn write_branches(out: &mut dyn Write, branches: &[Calls], indent: &str) -> io::Result<()> {
    for (index, branch) in branches.iter().enumerate() {
        let bar = if index + 1 == branches.len() { ' ' } else { '|' };
        let inner = format!("{indent}{bar}{STEP}");
        writeln!(out, "{indent}|{STEP}")?;
        for (index, frame) in branch.frames.iter().enumerate() {
            match index {
                0 => writeln!(out, "{indent}{bar}--{:.2}%--{frame}", branch.percent)?,
                _ => writeln!(out, "{inner}{frame}")?,
            }
        }
        write_branches(out, &branch.branches, &inner)?;
    }
    Ok(())
}
