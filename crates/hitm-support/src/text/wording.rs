//! Numbers as they appear in sentences and tables.

/// `18,204`.
pub fn thousands(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `1 line`, `1,200 lines`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// A share from 0 to 1, never rounded to none or all: `31%`, `0.3%`, `<0.1%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent == 0.0 || percent == 100.0 => format!("{percent}%"),
        ..0.05 => "<0.1%".into(),
        percent @ ..0.95 => format!("{percent:.1}%"),
        99.5.. => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// `part / whole`, or 0 if there is no whole.
pub fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// `312 bytes`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        0 => count(bytes, "byte"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}

/// A size as perf's `--max-size` takes it.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["B", "K", "M", "G"].iter().position(|known| known.eq_ignore_ascii_case(unit));
    let bytes = power.zip(number.parse::<u64>().ok());
    let bytes = bytes.and_then(|(power, number)| number.checked_mul(1 << (10 * power)));
    bytes.filter(|&bytes| bytes > 0).ok_or("expected a size in B, K, M or G, such as 200M")
}

/// Ascending numbers as the kernel lists CPUs: `0-3,8`.
pub fn ranges(numbers: impl IntoIterator<Item = u32>) -> String {
    let numbers = Vec::from_iter(numbers);
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(",")
}

/// `node 1`, `nodes 0-1`.
pub fn nodes(nodes: &[impl Copy + Into<u32>]) -> String {
    let list = ranges(nodes.iter().map(|&node| node.into()));
    format!("node{} {list}", if nodes.len() == 1 { "" } else { "s" })
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A field of a variable as the source would spell it.
pub fn field_path(variable: Option<&str>, field: Option<&str>) -> String {
    let (variable, field) = (variable.unwrap_or_default(), field.unwrap_or_default());
    // Without the brackets, an element of a `long[]` would read as one of a `long[][]`.
    if variable.ends_with("[]") && field.starts_with('[') && !field.starts_with("[]") {
        return format!("({variable}){field}");
    }
    let needs_dot = !variable.is_empty() && !field.is_empty() && !field.starts_with('[');
    format!("{variable}{}{field}", if needs_dot { "." } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_never_rounded_to_none_or_all() {
        let shown = [0.0, 0.0001, 0.003, 0.31, 0.999, 1.0].map(percent);
        assert_eq!(shown, ["0%", "<0.1%", "0.3%", "31%", ">99%", "100%"]);
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!(count(1_002_003, "line"), "1,002,003 lines");
        assert_eq!([size(1), size(1536)], ["1 byte", "1.5 KiB"]);
        assert_eq!(ranges([0, 1, 2, 3, 8]), "0-3,8");
    }
}
