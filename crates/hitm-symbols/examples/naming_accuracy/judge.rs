//! Holds one name against what the compiler says of the access.

use hitm_symbols::naming::{DataName, Layout};

/// In order of preference, where the compiler's account leaves a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Unnamed,
    Wrong,
    /// Only a scalar type was found, where the compiler has a field.
    Fieldless,
    /// The compiler says too little to check the name by.
    Unchecked,
    /// The variable, or the size and holder of the scalar, is right, and neither side has a field.
    RightScalar,
    RightField,
}

/// A struct and one of its fields. Either is empty if it has no name or is not known.
type Step = (String, String);

/// What the compiler says of one access; see `bench/naming/truth.cc`.
struct Truth<'a> {
    variable: &'a str,
    size: Option<u64>,
    /// Outermost first.
    path: Vec<(&'a str, &'a str)>,
    /// GCC's account has none, and is always that of the access's first byte.
    holder: Option<&'a str>,
}

/// `size` is that of the access.
pub fn judge(name: Option<&DataName>, size: u64, truth: &str) -> Outcome {
    let Some(name) = name else { return Outcome::Unnamed };
    // Go's compiler reads the insides of interfaces and maps, which no source mentions.
    let is_hidden = |ty: &str| ty.starts_with("runtime.") || ty.starts_with("hash<");
    if name.type_name.as_deref().is_some_and(is_hidden) {
        return Outcome::Unchecked;
    }
    let judge =
        |text| Truth::parse(text).map_or(Outcome::Unchecked, |truth| truth.judge(name, size));
    truth.split(';').map(judge).max().unwrap_or(Outcome::Unchecked)
}

impl<'a> Truth<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("data|")?.split('|');
        let (variable, size, path) = (parts.next()?, parts.next()?, parts.next()?);
        let path = path
            .split_whitespace()
            .filter_map(|step| step.strip_prefix("._").map_or(step, |_| &step[1..]).split_once('.'))
            .collect();
        Some(Self { variable, size: size.parse().ok(), path, holder: parts.next() })
    }

    fn judge(&self, name: &DataName, size: u64) -> Outcome {
        let part = self.size.unwrap_or(1).max(1);
        let later = (part..size).step_by(part as usize).filter(|_| self.holder.is_some());
        let later =
            later.flat_map(|by| name.layout.iter().flat_map(move |it| ways(it, name.offset + by)));
        let has_field = name.type_name.is_some() && name.field.is_some();
        let variable = name.variable.as_deref().filter(|_| !self.variable.is_empty());
        let is_size = |size| size == name.field_bytes.end - name.field_bytes.start;
        let verdict = |is_right, right| if is_right { right } else { Outcome::Wrong };
        let own_name = self.variable.split('.').next().unwrap_or("");
        match (has_field, self.path.is_empty(), self.size) {
            _ if variable.is_some_and(|it| !it.split([':', '.']).any(|it| it == own_name)) => {
                Outcome::Wrong
            }
            (_, false, _)
                if paths(name).into_iter().chain(later).any(|path| self.agrees_with(&path)) =>
            {
                Outcome::RightField
            }
            // The bytes of `std::aligned_storage` say nothing of what was constructed in them.
            (true, false, _) if name.field.as_ref().is_some_and(|it| it.contains("__data[")) => {
                Outcome::Fieldless
            }
            (true, false, _) => Outcome::Wrong,
            (false, false, size) => {
                verdict(name.type_name.is_some() || size.is_none_or(is_size), Outcome::Fieldless)
            }
            (_, true, _) if variable.is_some() => Outcome::RightScalar,
            (false, true, Some(size)) if name.type_name.is_none() => {
                let is_part = name.layout.as_ref().is_some_and(|it| !it.members().is_empty());
                verdict((is_size(size) || is_part) && self.has_holder(name), Outcome::RightScalar)
            }
            _ => Outcome::Unchecked,
        }
    }

    /// A variable may have been given a field's value, so only two fields can disagree.
    fn has_holder(&self, name: &DataName) -> bool {
        let holder = name.holder.as_deref().and_then(|it| it.rsplit_once('.'));
        let theirs = self.holder.filter(|it| !it.is_empty());
        holder.zip(theirs).is_none_or(|((_, ours), theirs)| ours.replace("[]", "") == theirs)
    }

    /// Either side may start further out, or stop sooner. Where they overlap they must agree.
    fn agrees_with(&self, ours: &[Step]) -> bool {
        let overlap = |ours: &[Step], theirs: &[(&str, &str)]| {
            let ((owner, field), (their_owner, their_field)) = (&ours[0], theirs[0]);
            let is_told = match (&**owner, stem(their_owner)) {
                ("", _) | (_, "") => !field.is_empty() && field == their_field,
                (ours, theirs) => ours == theirs,
            };
            is_told && follows(ours, theirs)
        };
        (0..ours.len()).any(|at| overlap(&ours[at..], &self.path))
            || (1..self.path.len()).any(|at| !ours.is_empty() && overlap(ours, &self.path[at..]))
    }
}

/// Whether two paths agree as far as both go.
fn follows(ours: &[Step], theirs: &[(&str, &str)]) -> bool {
    let ([(owner, field), rest @ ..], [(their_owner, their_field), their_rest @ ..]) =
        (ours, theirs)
    else {
        return true;
    };
    let is_same = match (&**field, *their_field) {
        ("", _) | (_, "") => {
            owner.is_empty() || their_owner.is_empty() || owner == stem(their_owner)
        }
        (ours, theirs) => ours == theirs,
    };
    // Base classes, anonymous members and the variants of an enum are steps on one side only.
    let is_extra = rest.first().is_some_and(|next| field.is_empty() || *field == next.0);
    (is_same && follows(rest, their_rest)) || (is_extra && follows(rest, theirs))
}

/// A type's name without its package or its arguments, as hitm spells it.
fn stem(name: &str) -> &str {
    let name = name.split(['<', '[', '(', '{', ' ']).next().unwrap_or(name);
    let name = name.rsplit('.').next().unwrap_or(name);
    match name {
        "ArcInner" => "Arc",
        "basic_string" => "string",
        _ if name.starts_with("_anon_") => "",
        _ => name,
    }
}

/// The ways to the bytes that a name stands for, continued into locks and containers.
fn paths(name: &DataName) -> Vec<Vec<Step>> {
    let Some(layout) = &name.layout else { return Vec::new() };
    let mut all = ways(layout, name.offset);
    let pattern = name.field_pattern.as_deref().unwrap_or("").replace("[]", "");
    // Only the first of several alternatives is spelt from the outermost struct.
    all.retain(|path| {
        let fields = path.iter().map(|step| &*step.1).filter(|field| !field.is_empty());
        let text = format!(".{}.", Vec::from_iter(fields).join("."));
        let is_listed = |field: &str| text.contains(&format!(".{}.", field.trim_matches('.')));
        pattern.is_empty()
            || pattern.contains("_vptr")
            || pattern.ends_with("|...")
            || pattern.split('|').any(is_listed)
    });
    all
}

fn ways(layout: &Layout, offset: u64) -> Vec<Vec<Step>> {
    if let Some((element, _)) = layout.elements() {
        return ways(&element, offset % element.size().max(1));
    }
    let owner = stem(layout.name().unwrap_or(""));
    let mut all = Vec::new();
    for member in layout.members() {
        // One access reads all the bit-fields in its bytes.
        let reach = if member.is_bit_field { 8 } else { 1 };
        let is_open = member.layout.is_open_ended();
        if member.offset < offset + reach && (offset < member.offset + member.size || is_open) {
            for mut path in ways(&member.layout, offset.saturating_sub(member.offset)) {
                path.insert(0, (owner.into(), member.name.clone().unwrap_or_default()));
                all.push(path);
            }
        }
    }
    if all.is_empty() { vec![Vec::new()] } else { all }
}
