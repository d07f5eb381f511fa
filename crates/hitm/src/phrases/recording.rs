//! What is said of a whole report.

use hitm_core::report::{Caveat, Evidence, Report, TRIFLE};
use hitm_support::text::wording::{count, file_name, percent, thousands};

use super::{Remark, Tone, join, some_of};

/// How many files a sentence names.
const MOST_FILES: usize = 3;
/// Less data without a name is not worth a rebuild.
const NOTABLE_UNNAMED: f64 = 0.05;

/// A report, with only the findings that are to be listed.
pub struct Listed {
    /// What to call the recording.
    pub name: String,
    pub report: Report,
    /// Whether the user chose how many.
    pub is_chosen: bool,
    /// Whether all that are left out are known to be trifles.
    lacks_only_trifles: bool,
}

impl Listed {
    /// Lists the `chosen` number of findings, or else the `usual` number without trifles.
    pub fn new(name: String, mut report: Report, chosen: Option<usize>, usual: usize) -> Self {
        report.keep_findings(chosen.unwrap_or(usual));
        let before = report.findings.len();
        if chosen.is_none() {
            report.keep_findings(report.findings.partition_point(|it| it.usage.share >= TRIFLE));
        }
        // Where other findings fill half the list, costlier ones may have given way to contention.
        let others = report.findings.iter().filter(|it| !it.usage.verdict.is_contended()).count();
        let is_by_cost = others < before / 2 || before as u64 == report.totals.findings;
        let lacks_only_trifles = report.findings.len() < before && is_by_cost;
        Self { name, report, is_chosen: chosen.is_some(), lacks_only_trifles }
    }

    /// How many findings are not listed, and how to see them.
    pub fn left_out(&self) -> Option<String> {
        let all = self.report.totals.findings;
        let rest = all.checked_sub(self.report.findings.len() as u64).filter(|&rest| rest > 0)?;
        let (verb, them, each) =
            if rest == 1 { ("is", "it", "") } else { ("are", "them", "each ") };
        let cost = match self.lacks_only_trifles {
            true => format!(", {each}under {},", percent(TRIFLE)),
            false => String::new(),
        };
        let findings = count(rest, if rest < all { "more finding" } else { "finding" });
        Some(format!("{findings}{cost} {verb} not listed: `--top {all}` shows {them}."))
    }
}

pub fn heading(name: &str, report: &Report) -> String {
    let recording = &report.recording;
    let samples = match report.totals.samples {
        samples @ ..1_000_000 => count(samples, "sample"),
        samples => format!("{:.1}M samples", samples as f64 / 1e6),
    };
    let parts = [
        recording.processor.clone(),
        recording.cpus.map(|cpus| count(cpus.into(), "CPU")),
        (!recording.nodes.is_empty()).then(|| count(recording.nodes.len() as u64, "node")),
        recording.seconds.map(duration),
        Some(
            recording
                .sampling
                .method
                .iter()
                .fold(samples, |samples, method| format!("{samples} ({method})")),
        ),
    ];
    format!("{name}: {}", join(parts.into_iter().flatten()))
}

pub fn duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.1} s") }
}

pub fn host(report: &Report) -> Option<Remark> {
    Some(Remark::new("Host", report.recording.hostname.as_ref()?))
}

/// What to know before reading the findings.
pub fn caveats(report: &Report) -> Vec<Remark> {
    let timer = report.recording.timer.iter().map(|timer| {
        let (together, kept) = (percent(timer.together), count(timer.kept, "sample"));
        let text = match timer.together == 0.0 {
            true if timer.kept == 0 => "no threads ran together, so no samples count.".into(),
            true => format!("no threads ran together. The {kept} of one with a slow atomic count."),
            false => {
                format!("threads ran together {together} of the time. Only those {kept} count.")
            }
        };
        Remark::new("Timer evidence", text)
    });
    let warnings = folded("Warning", &report.warnings).map(|it| it.toned(Tone::Warning));
    let again = report.better_recording.iter();
    let again = again
        .map(|command| Remark::new("Record again", format!("`{command}`")).toned(Tone::Advice));
    timer.chain(warnings).chain(again).collect()
}

/// Says once what is said alike of several files.
fn folded(label: &str, caveats: &[Caveat]) -> impl Iterator<Item = Remark> {
    let mut sentences = Vec::<(Vec<String>, String)>::new();
    for text in caveats.iter().map(Caveat::to_string) {
        let Some((file, said)) = text.split_once(": ").filter(|_| text.starts_with('/')) else {
            sentences.push((Vec::new(), text));
            continue;
        };
        match sentences.iter_mut().find(|(files, same)| !files.is_empty() && same == said) {
            Some((files, _)) => files.push(file.into()),
            None => sentences.push((vec![file.into()], said.into())),
        }
    }
    sentences.into_iter().map(move |(files, said)| match &files[..] {
        [] => Remark::new(label, said),
        [file] => Remark::new(label, format!("{file}: {said}")),
        _ => Remark::new(label, format!("each of {}: {said}", file_names(&files, usize::MAX))),
    })
}

fn file_names(files: &[String], most: usize) -> String {
    some_of(files.iter().map(|file| file_name(file).into()).collect(), most)
}

/// What to know after reading the findings.
pub fn footnotes(report: &Report) -> Vec<Remark> {
    let notes = folded("Note", &report.notes);
    unnamed(report).into_iter().chain(notes).collect()
}

pub fn line_counts(report: &Report) -> Option<Remark> {
    let lines = &report.totals.lines;
    let counts = lines.iter().map(|(verdict, &lines)| format!("{} {verdict}", thousands(lines)));
    (report.evidence == Evidence::Hardware && !lines.is_empty())
        .then(|| Remark::new("Lines that move", join(counts)))
}

fn unnamed(Report { unnamed, .. }: &Report) -> Option<Remark> {
    let mut text = format!("{} of these findings", percent(unnamed.share));
    if !unnamed.files.is_empty() {
        text +=
            &format!(". Naming it takes the DWARF of {}", file_names(&unnamed.files, MOST_FILES));
    }
    if !unnamed.missing.is_empty() {
        text += ". Run `hitm bundle` on the recorded machine, and pass its folder as `--symfs`";
    }
    (unnamed.share >= NOTABLE_UNNAMED || !unnamed.missing.is_empty())
        .then(|| Remark::new("Unnamed data", text))
}
