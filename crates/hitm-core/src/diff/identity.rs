//! What a finding is known by from one run to the next.
//!
//! Addresses and line numbers change with every build, so names are compared, and only the
//! program's own: all its mutexes share the C library's code and type.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hitm_recording::is_kernel;
use hitm_symbols::naming::is_library_type;

use crate::names::idioms::{is_wrapper, without_private_members};
use crate::names::library::{handles_lock, is_called_lock, is_library_binary, is_library_function};
use crate::report::{AccessUse, Finding, Operation, Verdict};

/// The names of one kind in a finding.
struct Names {
    /// Those of the accesses that cause it.
    causes: BTreeSet<String>,
    all: BTreeSet<String>,
    /// For each of those, a bit for the hash of each name. It rules out most pairs of findings.
    bits: [u128; 2],
}

impl Names {
    fn of(
        causes: &[&AccessUse],
        all: &[AccessUse],
        name: impl Fn(&AccessUse) -> Option<String>,
    ) -> Self {
        let causes: BTreeSet<_> = causes.iter().copied().filter_map(&name).collect();
        let all: BTreeSet<_> = all.iter().filter_map(&name).collect();
        let add =
            |bits: u128, name: &String| bits | 1 << (FixedState::default().hash_one(name) % 128);
        Self { bits: [&causes, &all].map(|names| names.iter().fold(0, add)), causes, all }
    }

    /// Whether its causes are all on the other's lines.
    fn is_within(&self, other: &Self) -> bool {
        self.bits[0] != 0 && self.bits[0] & !other.bits[1] == 0 && self.causes.is_subset(&other.all)
    }

    fn matches(&self, other: &Self) -> bool {
        self.is_within(other) || other.is_within(self)
    }
}

fn data_name(access: &AccessUse) -> Option<String> {
    let is_own =
        |name: &&String| is_wrapper(name) || !(is_library_type(name) || is_called_lock(name));
    let owner = access.type_name.as_ref().filter(is_own).or(access.variable.as_ref())?;
    let path = without_private_members(access.field.as_deref().unwrap_or_default());
    let field = without_indices(path);
    // Whether a struct is known to be an element depends on what the recorder found.
    Some(format!("{owner} {}", field.strip_prefix("[].").unwrap_or(&field)))
}

fn is_in_library_file(access: &AccessUse) -> bool {
    access.module.as_deref().is_some_and(is_library_binary)
}

fn without_indices(path: &str) -> String {
    let mut is_index = false;
    let keep = |c: &char| {
        is_index = *c == '[' || (is_index && *c != ']');
        !is_index || *c == '['
    };
    path.chars().filter(keep).collect()
}

/// The innermost function that is the program's own, be it a caller.
fn function_name(access: &AccessUse) -> Option<String> {
    let frames = std::iter::once(&access.frame).chain(&access.inlined_into);
    let functions = frames.filter_map(|frame| frame.function.as_deref());
    // The report has passed over those that it knows as a library's by their source file.
    let outwards = functions.skip_while(|&name| name != access.function_name());
    let own = access.own_frame.iter().filter_map(|frame| frame.function.as_deref());
    let chain = access.callers.iter().take(1).flat_map(|callers| &callers.chain);
    let mut names = own
        .chain(outwards.filter(|_| !is_in_library_file(access)))
        .chain(chain.filter_map(|label| function_in(label)));
    let in_kernel = is_kernel(access.ip.0);
    // All locks of a program may go through the same few wrappers of its own.
    let is_own = |name: &&str| {
        !is_library_function(name, in_kernel) && (access.callers.is_empty() || !handles_lock(name))
    };
    let name = names.find(is_own)?;
    // Compilers number the copies of a function that they specialise, as in `work.constprop.0`.
    let marks = [" [clone ", ".cold", ".constprop", ".isra", ".llvm.", ".lto_priv", ".part."];
    Some(name[..marks.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len())].into())
}

/// The function in `work main.c:12`, unless the label is a mere offset.
fn function_in(label: &str) -> Option<&str> {
    let is_place =
        |place: &str| place.rsplit_once(':').is_some_and(|it| it.1.parse::<u32>().is_ok());
    let function = label.rsplit_once(' ').filter(|it| is_place(it.1)).map_or(label, |it| it.0);
    (!function.contains("+0x") && !function.starts_with("0x")).then_some(function)
}

/// Without symbols, code is named by its offset, which holds for one build only.
fn offset_name(access: &AccessUse) -> Option<String> {
    (access.frame.function.is_none() && !is_in_library_file(access)).then(|| access.code.clone())
}

pub(super) struct Identity<'a> {
    pub finding: &'a Finding,
    /// 0 in the earlier report, 1 in the later.
    pub side: usize,
    data: Names,
    code: Names,
    /// Whether its code is known by the program's own functions.
    has_functions: bool,
}

impl<'a> Identity<'a> {
    pub fn new(side: usize, finding: &'a Finding) -> Self {
        let all = &finding.usage.accesses;
        // An atomic without a symbol may be in a lock or a helper that was linked in.
        let trusts_offsets =
            !all.iter().any(|it| it.operation == Operation::Atomic && offset_name(it).is_some());
        let code_name = |access: &AccessUse| {
            function_name(access).or_else(|| offset_name(access).filter(|_| trusts_offsets))
        };
        let mut causes = Vec::from_iter(all.iter().filter(|access| access.is_cause));
        if causes.iter().all(|it| data_name(it).is_none() && code_name(it).is_none()) {
            // A lock is then known by what lies beside it, which is usually what it guards.
            let named = all.iter().filter(|it| data_name(it).or(function_name(it)).is_some());
            causes = Vec::from_iter(named.max_by_key(|it| it.loads.saturating_add(it.stores)));
        }
        let code = Names::of(&causes, all, code_name);
        Self {
            finding,
            side,
            data: Names::of(&causes, all, data_name),
            has_functions: !code.causes.is_empty()
                && causes.iter().all(|access| offset_name(access).is_none()),
            code,
        }
    }

    fn is_remote(&self) -> bool {
        self.finding.usage.verdict == Verdict::RemoteMemory
    }

    fn both_name_data(&self, other: &Self) -> bool {
        !self.data.causes.is_empty() && !other.data.causes.is_empty()
    }

    /// Whether they are the locks of two globals, which may well have one type.
    fn is_other_lock(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| it.finding);
        let is_lock = |it: &Finding| it.usage.accesses.iter().any(|it| it.is_cause && it.is_lock);
        let variables = own.variable.as_ref().zip(others.variable.as_ref());
        variables.is_some_and(|(a, b)| a != b) && (is_lock(own) || is_lock(others))
    }

    /// Whether both are one line of one process, which needs no names.
    fn is_same_line(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| &it.finding.usage);
        // Containers reuse process IDs, but a new process has its code elsewhere.
        let is_in_other = |access: &AccessUse| {
            others.accesses.iter().any(|it| (it.ip, &it.build_id) == (access.ip, &access.build_id))
        };
        (own.address, &own.pids) == (others.address, &others.pids)
            && own.accesses.iter().any(is_in_other)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self.is_remote(), other.is_remote()) {
            (true, true) => self.finding.usage.mapping == other.finding.usage.mapping,
            _ if self.is_other_lock(other) => false,
            (false, false) if self.both_name_data(other) => self.data.matches(&other.data),
            (false, false) => {
                self.code.matches(&other.code)
                    || (!self.is_distinct(other) && self.is_same_line(other))
            }
            _ => false,
        }
    }

    /// Whether it might have turned into the other: one of the two rivals is still there.
    pub fn is_akin(&self, other: &Self) -> bool {
        self.both_name_data(other)
            && !self.is_other_lock(other)
            && (self.code.matches(&other.code) || !self.data.causes.is_disjoint(&other.data.causes))
    }

    /// Whether their names would show it if they were the same.
    pub fn is_distinct(&self, other: &Self) -> bool {
        self.is_remote()
            || other.is_remote()
            || self.both_name_data(other)
            || (self.has_functions && other.has_functions)
    }
}
