//! What a row stands for, and what is said of it.

use hitm_core::report::{AccessUse, Fold, Frame, Marks, Operation, Report, Usage};
use hitm_core::symbols::brief;
use hitm_support::text::wording::{count, percent, ranges, thousands};

use super::functions::{Reader, Writer};
use crate::phrases::{Remark, Subject, join, layout, names, story, subject, tables};

/// How many of a reader's writers its details name. Opening it lists them all.
const WRITERS_NAMED: usize = 20;

pub enum Item<'a> {
    /// A finding, which opens into its lines.
    Finding(usize, Subject<'a>),
    /// A line or all lines of a finding, which open into their accesses.
    Lines(Subject<'a>),
    /// One function's accesses to one field. Several open into a row for each.
    Accesses(Subject<'a>, Fold<'a>),
    Reader(Reader<'a>),
    Writer(Writer<'a>),
}

impl<'a> Item<'a> {
    pub fn title(&self) -> String {
        match self {
            Self::Finding(position, it) => {
                format!("#{} {}", position + 1, it.finding.map_or("", |finding| &finding.what))
            }
            Self::Lines(it) => it.usage.verdict.to_string(),
            Self::Accesses(_, fold) => names::code(&fold.costliest().code),
            Self::Reader(reader) => format!("{} waits for", brief(reader.function)),
            Self::Writer(writer) => brief(writer.function),
        }
    }

    /// Names that a search finds it by, besides its cells.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let accesses = match self {
            Self::Finding(_, it) | Self::Lines(it) => Vec::from_iter(&it.usage.accesses),
            Self::Accesses(_, fold) => fold.accesses().to_vec(),
            Self::Reader(_) | Self::Writer(_) => Vec::new(),
        };
        accesses.into_iter().flat_map(|it| {
            let data = [&it.variable, &it.type_name, &it.field].into_iter().flatten();
            data.chain([&it.code]).chain(&it.thread_names).map(String::as_str)
        })
    }

    /// The line or finding that it is, or is an access to.
    pub fn usage(&self) -> Option<&'a Usage> {
        match self {
            Self::Finding(_, it) | Self::Lines(it) | Self::Accesses(it, _) => Some(it.usage),
            Self::Reader(_) | Self::Writer(_) => None,
        }
    }

    /// Its costliest access, and what that is an access to.
    pub fn costliest(&self) -> Option<(Subject<'a>, &'a AccessUse)> {
        let (subject, function) = match self {
            Self::Accesses(subject, fold) => return Some((*subject, fold.costliest())),
            Self::Finding(_, subject) | Self::Lines(subject) => (*subject, None),
            Self::Reader(it) => ((*it.lines.first()?).into(), Some(it.function)),
            Self::Writer(it) => ((*it.reader.lines.first()?).into(), Some(it.function)),
        };
        let is_wanted = |access: &&AccessUse| {
            function.is_none_or(|function| function == access.function_name())
                && (!matches!(self, Self::Writer(_)) || access.operation != Operation::Read)
        };
        let accesses = subject.usage.accesses.iter().filter(is_wanted);
        Some((subject, accesses.max_by(|a, b| a.share.total_cmp(&b.share))?))
    }

    pub fn details(&self, report: &Report) -> Vec<Remark> {
        match self {
            Self::Finding(_, subject) | Self::Lines(subject) => of_subject(*subject, report),
            Self::Accesses(subject, fold) => {
                let all = fold.accesses().len();
                let lead = format!("The costliest of {all} accesses. Enter lists them.");
                let lead = (all > 1).then(|| Remark::new("", lead));
                lead.into_iter().chain(of_access(*subject, fold.costliest())).collect()
            }
            Self::Reader(reader) => of_reader(reader),
            Self::Writer(writer) => vec![Remark::new("", interference(writer))],
        }
    }
}

fn of_subject(it: Subject, report: &Report) -> Vec<Remark> {
    let finding = it.finding.or(it.usage.finding.map(|position| &report.findings[position]));
    let mut remarks = Vec::from_iter(story::tell(it));
    if let Some(finding) = finding {
        remarks.push(subject::advice(finding));
        let types = layout::changed_types(finding).into_iter();
        remarks.extend(types.flat_map(|changed| layout::old_and_new(finding, changed)));
        remarks.extend(subject::patch(finding));
    }
    remarks.extend(it.marks(report.recording.line_size).map(|it| Remark::new("Bytes", words(&it))));
    remarks.extend(layout::line(it));
    remarks.extend(subject::all_facts(it, report));
    remarks.extend(subject::sources("Served by", &it.usage.sources));
    remarks.extend(owners(it.usage));
    remarks
}

/// The letters of a line's bytes, eight to a word.
fn words(marks: &Marks) -> String {
    Vec::from_iter(marks.0.chunks(8).map(|word| Marks(word.into()).to_string())).join(" ")
}

/// When each thread used the line.
fn owners(usage: &Usage) -> Vec<Remark> {
    let threads = usage.picture.iter().flat_map(|picture| &picture.threads);
    let lanes = threads.filter(|thread| !thread.over_time.0.is_empty()).map(|thread| {
        let name = thread.name.as_deref().unwrap_or_default();
        Remark::new(format!("{:>9}", thread.tid.0), format!("{} {name}", thread.over_time))
    });
    let mut lanes = Vec::from_iter(lanes);
    if !lanes.is_empty() {
        lanes.insert(
            0,
            Remark::new("Over time", "W where a thread owned the line, r where it read"),
        );
    }
    lanes
}

fn of_access(it: Subject, access: &AccessUse) -> Vec<Remark> {
    let kinds = [(access.loads, "load"), (access.stores, "store")].into_iter();
    let mut samples = join(kinds.filter(|it| it.0 > 0).map(|(samples, noun)| count(samples, noun)));
    if let Some(transfers) = access.transfers.filter(|transfers| transfers.total() > 0) {
        let (all, remote) = (count(transfers.total(), "transfer"), thousands(transfers.remote));
        samples += &format!("; {all}, {remote} remote");
    }
    let latency = access.p50_cycles.zip(access.p99_cycles);
    let latency = latency.map(|(p50, p99)| format!("median {p50} cycles, 99th percentile {p99}"));
    let tids = ranges(access.tids.iter().map(|tid| tid.0));
    let module = access.module.as_ref().zip(access.module_offset);
    let module = module.map_or(String::new(), |(name, offset)| format!(", at {offset} in {name}"));
    let facts = [
        ("Data", names::of_access(it, access)),
        ("Samples", samples),
        ("Latency", latency.unwrap_or_default()),
        ("Threads", format!("{tids} {}", access.thread_names.join(", "))),
        ("Source", place(&access.frame)),
    ];
    let outer = access.inlined_into.iter().map(|frame| ("Inlined into", place(frame)));
    let frames = || [&access.frame].into_iter().chain(&access.inlined_into);
    let caller = access.own_frame.iter().filter(|&own| frames().all(|frame| frame != own));
    let label = if access.code_inferred { "Probably called in" } else { "Called in" };
    let outer = outer.chain(caller.map(|frame| (label, place(frame))));
    let facts =
        facts.into_iter().chain(outer).chain([("Instruction", format!("{}{module}", access.ip))]);
    let facts = facts.filter(|(_, text)| !text.trim().is_empty());
    let callers = access
        .callers
        .iter()
        .filter_map(|callers| subject::called_from(access, callers, usize::MAX));
    facts.map(|(label, text)| Remark::new(label, text)).chain(callers).collect()
}

/// A function with its file and line, as far as they are known.
pub fn place(Frame { function, file, line }: &Frame) -> String {
    let line = line.map_or(String::new(), |line| format!(":{line}"));
    let parts = function.clone().into_iter().chain(file.iter().map(|file| format!("{file}{line}")));
    Vec::from_iter(parts).join(" ")
}

fn of_reader(reader: &Reader) -> Vec<Remark> {
    let writers = reader.writers();
    let named = writers.iter().take(WRITERS_NAMED).map(|writer| {
        let text = format!("{} {}", brief(writer.function), interference(writer));
        Remark::new(format!("{:>5}", percent(writer.reader.share)), text)
    });
    let rest = match writers.len() {
        0 => Some("No other thread's write was sampled on its listed lines.".into()),
        all => (all > WRITERS_NAMED).then(|| format!("Enter lists all {all}.")),
    };
    named.chain(rest.map(|text| Remark::new("", text))).collect()
}

/// Which bytes a writer writes, compared with its reader's.
pub fn written_bytes(writer: &Writer) -> &'static str {
    match (writer.same_bytes, writer.other_bytes) {
        (true, true) => "same and other",
        (true, false) => "same",
        (false, _) => "other",
    }
}

fn interference(writer: &Writer) -> String {
    let lines = count(writer.reader.lines.len() as u64, "line");
    let bytes = written_bytes(writer);
    let article = if writer.same_bytes { "the " } else { "" };
    format!("writes {article}{bytes} bytes of {lines} ({})", count(writer.writes, "sample"))
}

/// Who uses whose memory.
pub fn routes(usage: &Usage) -> Vec<Remark> {
    let routes = usage.routes.iter().map(|route| {
        let (user, home) = (tables::node(route.user_node), tables::node(route.home_node));
        let text = format!("{}, {}", count(route.samples, "sample"), count(route.cycles, "cycle"));
        Remark::new(format!("CPUs of {user}, memory of {home}"), text)
    });
    let none = usage.routes.is_empty().then(|| Remark::new("", "The samples name no nodes."));
    routes.chain(none).collect()
}
