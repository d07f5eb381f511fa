//! C and C++. A type is aligned if every allocation of it gives the alignment, and else padded.

mod allocations;
mod elements;
mod family;
mod functions;
mod globals;
mod members;
mod syntax;
mod uses;

pub use elements::{wrap_elements, wrap_member_elements};
pub use globals::align_global;
use hitm_core::report::{Arrangement, Partition, PlacedMember, Rules};
use hitm_core::symbols::naming::{DeclaredMember, Language, Layout};

use self::allocations::Allocations;
use self::family::Family;
use self::members::{Definition, Member, specifiers};
use self::syntax::{Dialect, Record};
use self::uses::Reliance;
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, LIBRARY_TYPE, NEEDS_ALIGNMENT, Obstacle, Result, forbid};
use crate::reason;
use crate::request::{Done, Request};
use crate::source::{Syntax, Token};

/// Padding without a name comes in words of this size.
const WORD: u64 = 8;
const WORDS_ON_A_LINE: usize = 8;

/// A struct that may grow, as far as the source shows.
struct Growing<'a> {
    definition: Definition<'a>,
    family: Family<'a>,
    reliance: Reliance<'a>,
    allocations: Allocations<'a>,
    may_align: bool,
}

impl<'a> Growing<'a> {
    fn find(request: &Request<'a>, layout: &Layout) -> Result<Self> {
        let declared = layout.declared().ok_or_else(|| Obstacle::new(LIBRARY_TYPE))?;
        let file = request.folder.find(&declared.file)?;
        let definition = Definition::find(file, declared.line as usize, layout)?;
        let is_cpp = layout.language() == Some(Language::Cpp);
        let family = Family::of(request.folder, definition.record, is_cpp)?;
        check_outsiders(request, definition.record, &family)?;
        let reliance = Reliance::of(&family, &definition)?;
        let allocations = Allocations::of(request, &family, &reliance, layout)?;
        let may_align =
            allocations.gives_alignment && !family.has_lesser_alignment(request.distance);
        Ok(Self { definition, family, reliance, allocations, may_align })
    }
}

pub fn lay_out<'a>(request: &Request<'a>, partition: &Partition) -> Result<Done<'a>> {
    let layout = &partition.layout;
    let Growing { definition, family, reliance, allocations, may_align } =
        Growing::find(request, layout)?;
    let (record, is_cpp) = (definition.record, family.is_cpp);
    let may_reorder = !is_cpp && !reliance.is_on_order() && definition.stretches().is_some();
    let mut rules = Rules { may_reorder, may_align };
    let members = layout.members();
    let takes_no_alignment = |it: &PlacedMember| {
        it.is_aligned && (members[it.position].is_bit_field || members[it.position].name.is_none())
    };
    rules.may_align &= !partition.arrange(rules).members.iter().any(takes_no_alignment);
    if partition.crossing.is_some() && !rules.may_align {
        return Err(Obstacle::new(NEEDS_ALIGNMENT));
    }
    let new = partition.arrange(rules);
    check_ends(&new, &members, &definition, &reliance)?;

    let has_names = !is_cpp && !reliance.has_positional_initialisers;
    let dialect = Dialect::of(record.body.file, is_cpp);
    let mut writer =
        Writer { definition: &definition, dialect, has_names, edits: Edits::default() };
    writer.write(&new, partition)?;
    // Padding without a name is rounded up to words, at both ends.
    let pads = new.members.iter().filter(|it| it.padding_before > 0).count() as u64 + 1;
    let slack = if rules.may_align || has_names { 0 } else { 2 * WORD * pads };
    allocations.enlarge(new.size + slack, &family, &mut writer.edits)?;
    Ok(Done::laid_out(record.keyword, writer.edits, layout.size(), &new, rules))
}

/// Fails if code that this patch cannot see or rebuild knows the layout.
fn check_outsiders(request: &Request, record: Record, family: &Family) -> Result {
    let is_external = |it: &Token| it.previous().is_some_and(|it| it.is("\"C\""));
    let is_for_c = |it: &Token| is_external(it) && it.is_compiled_with(record.body);
    let file = record.body.file;
    let is_internal = ["intern", "priv", "impl"].iter().any(|it| file.name().contains(it));
    let is_private = is_internal
        || ["src", "lib"].iter().any(|it| file.is_in_folder(it)) && !file.is_in_folder("include");
    let is_public = file.is_header() && !is_private && request.is_in_shared_library();
    let is_mark = |it: Token| it.text().ends_with("_API") || it.text().ends_with("_EXPORT");
    let has_exports = file.is_header() && !is_internal && file.tokens().any(is_mark);
    let is_exported = is_public || has_exports || file.is_in_folder("uapi");
    forbid(
        record.body.ancestors().find(is_for_c).or(is_exported.then_some(record.keyword)),
        EXPORTED,
    )?;
    for name in family.own_names() {
        if file.is_header() {
            request.forbid_outside(|it| {
                !it.path.starts_with("/usr") && !it.mentions(name).is_empty()
            })?;
        }
        let is_mirror =
            |it: &Token| it.is_after("struct") && it.since("; {").iter().any(|it| it.has("C"));
        let mirror = request.folder.mentions(Syntax::Rust, name).into_iter().find(is_mirror);
        forbid(mirror, "Rust code declares the same layout")?;
    }
    Ok(())
}

/// C lets a pointer to a struct stand for its first member, and an array at its end run on.
fn check_ends(
    new: &Arrangement,
    members: &[DeclaredMember],
    definition: &Definition,
    reliance: &Reliance,
) -> Result {
    let at = |is_wrong: bool| is_wrong.then_some(definition.record.keyword);
    let is_moved = new.members.first().is_some_and(|it| it.position != 0 || it.offset != 0);
    let may_stand_in =
        reliance.has_casts || members.first().is_some_and(|it| it.layout.is_struct());
    forbid(
        at(is_moved && may_stand_in),
        "its first member would move, and may stand for the whole",
    )?;
    let may_run_on = |it: &DeclaredMember| it.layout.elements().is_some_and(|it| it.1 <= Some(1));
    let is_closed_in = new.padding_at_end > 0
        || new.members.last().is_some_and(|it| it.position + 1 != members.len());
    forbid(
        at(is_closed_in && members.last().is_some_and(may_run_on)),
        "it ends in an array that may run on",
    )
}

struct Writer<'a, 'd> {
    definition: &'d Definition<'a>,
    dialect: Dialect,
    /// Whether padding may be a member. Otherwise it is bit-fields without names, which initialisers,
    /// constructors, comparisons and structured bindings all pass over.
    has_names: bool,
    edits: Edits<'a>,
}

impl<'a> Writer<'a, '_> {
    fn write(&mut self, new: &Arrangement, partition: &Partition) -> Result {
        let (old_alignment, distance) = (partition.layout.alignment(), partition.distance);
        let Definition { record, members } = self.definition;
        let name = |position: usize| Some(members[position].as_ref()?.name?.text());
        let mut last = None;
        for (index, placed) in new.members.iter().enumerate() {
            // What follows an aligned member in its declaration would be aligned with it.
            let member = members[placed.position].as_ref();
            let is_swept_along = |it: &Member| last == Some(it.declaration[0]);
            if placed.is_aligned || placed.padding_before > 0 {
                let fixed = || {
                    Obstacle::at(
                        record.keyword,
                        "what is to be set apart is a base class, or comes from a macro",
                    )
                };
                let member = member.ok_or_else(fixed)?;
                let why = match partition.crossing == Some(placed.position) {
                    true => reason::CROSSING.into(),
                    false => reason::before(new, index, name),
                };
                let mut lines = vec![self.dialect.comment(&why)];
                let name = format!("pad_before_{}", name(placed.position).unwrap_or("next"));
                lines.extend(self.padding(&name, placed.padding_before));
                self.precede(member, lines, placed.is_aligned.then_some(distance))?;
                last = placed.is_aligned.then_some(member.declaration[0]);
            } else if let Some(member) = member.filter(|it| is_swept_along(it)) {
                self.precede(member, Vec::new(), None)?;
                last = None;
            }
        }
        if new.alignment > old_alignment && !new.members.iter().any(|it| it.is_aligned) {
            self.align_whole(distance);
        }
        if new.padding_at_end > 0 {
            let mut lines = vec![self.dialect.comment(reason::NEIGHBOURS)];
            lines.extend(self.padding("pad_at_end", new.padding_at_end));
            let like =
                members.iter().flatten().last().map_or(record.keyword, |it| it.declaration[0]);
            self.edits.lines_at_end(record.body, like, &lines);
        }
        let order = Vec::from_iter(new.members.iter().map(|it| it.position));
        if let Some(stretches) = self.definition.stretches().filter(|_| !order.is_sorted()) {
            self.edits.permute(record.body.file, &stretches, &order);
        }
        Ok(())
    }

    fn precede(
        &mut self,
        member: &Member<'a>,
        lines: Vec<String>,
        alignment: Option<u64>,
    ) -> Result {
        let first = member.declaration[0];
        let is_conditional =
            !member.declaration.iter().all(|it| it.is_compiled_with(self.definition.record.body));
        forbid(is_conditional.then_some(first), "the member to set apart is under `#if`")?;
        // In `long a, b;` an alignment would hold for both, and padding has no place.
        let specifier = alignment.map(|it| self.dialect.alignment(it) + " ").unwrap_or_default();
        if let Some(comma) = member.comma {
            let start = specifier + &specifiers(&member.declaration)? + " ";
            let next = comma.next().map_or(comma.end(), Token::start);
            let has_comment = !comma.file.text()[comma.end()..next].trim_ascii().is_empty();
            let end = if has_comment { comma.end() } else { next };
            self.edits.break_line(first, comma.start()..end, ";", &lines, &start);
        } else if alignment.is_some() {
            self.edits.lines_before(first, &lines);
            self.edits.before(syntax::after_standard_attributes(first), specifier);
        } else {
            self.edits.lines_above(first, &lines);
        }
        Ok(())
    }

    fn align_whole(&mut self, distance: u64) {
        let keyword = self.definition.record.keyword;
        let start = syntax::statement_before(keyword).first().copied().unwrap_or(keyword);
        self.edits.lines_before(start, &[self.dialect.comment(reason::NEIGHBOURS)]);
        self.edits
            .after(keyword, format!(" {}", self.dialect.alignment_of_type(distance, keyword)));
    }

    fn padding(&self, name: &str, bytes: u64) -> Vec<String> {
        padding(self.has_names.then(|| self.definition.unused_name(name)), bytes)
    }
}

fn padding(name: Option<String>, bytes: u64) -> Vec<String> {
    if let Some(name) = name.filter(|_| bytes > 0) {
        return vec![format!("char {name}[{bytes}];")];
    }
    let words = vec![": 64"; bytes.div_ceil(WORD) as usize];
    words.chunks(WORDS_ON_A_LINE).map(|it| format!("long long {};", it.join(", "))).collect()
}
