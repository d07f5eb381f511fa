//! Whether a size limit stopped or thinned the sampling.
//!
//! No record says so. `hitm record` adds a mark after perf's last section, where perf does not look.
//! For other recordings the command line can tell, if perf kept it: 6.16 does, and 7.3 does not.

use hitm_support::text::wording::parse_size;

use super::launch::Launch;
use crate::Result;
use crate::container::{Fields, Part};

const MAGIC: [u8; 8] = *b"HITMSIZE";
const THINNED_MAGIC: [u8; 8] = *b"HITMTHIN";
pub(super) const MARK_SIZE: u64 = 16;
/// The default of hitm 0.1, which added no mark.
const UNSTATED_LIMIT: u64 = 1 << 30;

/// What a recorder appends to a finished file, given the size limit that stopped it, if one did.
pub fn size_limit_mark(reached: Option<u64>) -> Vec<u8> {
    [MAGIC, reached.unwrap_or(0).to_le_bytes()].concat()
}

/// What a recorder appends instead, if it dropped samples from the whole run to fit this limit.
pub fn thinning_mark(limit: u64) -> Vec<u8> {
    [THINNED_MAGIC, limit.to_le_bytes()].concat()
}

/// The number in a file's mark, if it has this kind.
fn marked(file: &Part, magic: [u8; 8]) -> Result<Option<u64>> {
    let end = file.section(file.len.saturating_sub(MARK_SIZE), MARK_SIZE)?.unwrap_or_default();
    Ok(end.strip_prefix(&magic).and_then(|number| Fields(number).u64()))
}

/// The limit that a recording was thinned to fit, if it was.
pub(crate) fn thinned_to(file: &Part) -> Result<Option<u64>> {
    marked(file, THINNED_MAGIC)
}

/// The limit that ended a recording, if one did. `bytes` is its size without the last sections.
pub(crate) fn reached(
    file: &Part,
    command_line: &[String],
    launch: &Launch,
    bytes: u64,
) -> Result<Option<u64>> {
    Ok(match marked(file, MAGIC)? {
        Some(limit) => Some(limit).filter(|&limit| limit > 0),
        None if thinned_to(file)?.is_some() => None,
        None => inferred(command_line, launch, bytes),
    })
}

fn inferred(command_line: &[String], launch: &Launch, bytes: u64) -> Option<u64> {
    let words = command_line.iter().map(String::as_str).skip_while(|word| *word != "record");
    let flags = Vec::from_iter(words.skip(1).take_while(|word| !launch.is_program(word)));
    // Buffers that are written after the stop are far smaller, so a file of twice the size had more.
    let unstated = is_hitms(&flags) && bytes < 2 * UNSTATED_LIMIT;
    let limit = stated(&flags).or(unstated.then_some(UNSTATED_LIMIT))?;
    // Stopping the samples stops all records. If the command's end is there, only the last buffers
    // took the file past the limit.
    (bytes >= limit && !launch.has_ended()).then_some(limit)
}

fn stated(flags: &[&str]) -> Option<u64> {
    let value = (0..flags.len()).rev().find_map(|at| match flags[at] {
        "--max-size" => flags.get(at + 1).copied(),
        flag => flag.strip_prefix("--max-size="),
    });
    parse_size(value?).ok()
}

fn is_hitms(flags: &[&str]) -> bool {
    flags.windows(2).any(|it| it[0] == "--no-bpf-event" && it[1].starts_with("--control=fd:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_releases_recordings_are_held_against_its_default_limit() {
        let reached = |line: &str, bytes| {
            inferred(&Vec::from_iter(line.split(' ').map(String::from)), &Launch::default(), bytes)
        };
        let (first, limit) = ("perf record -d --no-bpf-event --control=fd:5", 1 << 30);
        assert_eq!(reached(first, limit + 4096), Some(limit));
        assert_eq!([reached(first, limit - 1), reached(first, 3 * limit)], [None, None]);
        assert_eq!(reached("perf record -d --control=fd:5", limit + 4096), None);
    }
}
