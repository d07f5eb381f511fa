//! What is known about the contents of a register.

use crate::instruction::Term;
use crate::naming::types::{Fuel, Position, Target, TypeId, Types};

/// What a value is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Base {
    /// No known path leads here with a value.
    Unreached,
    Zero,
    /// The canonical frame address.
    Frame,
    /// Where the module was linked to be loaded.
    Image,
    /// The new memory that the call at this index returns, while its type is not known.
    Allocation(usize),
    /// The start of an object of this type.
    Object(TypeId),
}

/// `base + offset`, plus an unknown multiple of `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub base: Base,
    pub offset: i64,
    pub stride: u64,
    /// What held the pointer that it was computed from, by its number in the catalog.
    pub holder: Option<u32>,
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Value {
    pub const UNREACHED: Self = Self::exact(Base::Unreached, 0);
    pub const ZERO: Self = Self::exact(Base::Zero, 0);
    pub const UNKNOWN: Self = Self::multiple_of(1);

    pub const fn exact(base: Base, offset: i64) -> Self {
        Self { base, offset, stride: 0, holder: None }
    }

    pub const fn multiple_of(stride: u64) -> Self {
        Self { base: Base::Zero, offset: 0, stride, holder: None }
    }

    /// The offset, if the value is at a known distance from this base.
    pub fn exactly(self, base: Base) -> Option<i64> {
        (self.base == base && self.stride == 0).then_some(self.offset)
    }

    pub fn is_address(self) -> bool {
        !matches!(self.base, Base::Zero | Base::Unreached)
    }

    pub fn is_informative(self) -> bool {
        self.base != Base::Zero || self.stride != 1
    }

    pub fn shifted(self, by: i64) -> Self {
        self.plus(Self::exact(Base::Zero, by))
    }

    pub fn plus(self, other: Self) -> Self {
        let base = match (self.base, other.base) {
            (Base::Unreached, _) | (_, Base::Unreached) => return Self::UNREACHED,
            (base, Base::Zero) | (Base::Zero, base) => base,
            _ => return Self::UNKNOWN,
        };
        let stride = gcd(self.stride, other.stride);
        let holder = self.holder.or(other.holder);
        Self { base, offset: self.offset.wrapping_add(other.offset), stride, holder }.reduced()
    }

    /// The value of a term whose register holds this.
    pub fn scaled(self, term: Term) -> Self {
        match self.base {
            Base::Unreached => self,
            _ if term.bits == 64 && term.scale == 1 => self,
            Base::Zero if self.stride == 0 => Self::exact(Base::Zero, term.of(self.offset)),
            Base::Zero => {
                let stride = self.stride.checked_mul(term.scale.unsigned_abs());
                let offset = self.offset.wrapping_mul(term.scale);
                stride.map_or(Self::UNKNOWN, |stride| Self { offset, stride, ..self }.reduced())
            }
            _ => Self::multiple_of(term.scale.unsigned_abs()),
        }
    }

    /// GCC adds an array's offset in its struct to the index, so what is added is kept. What is
    /// subtracted, as in `a[n - 1]`, would seem to lead to the field before.
    fn reduced(self) -> Self {
        match (self.base, i64::try_from(self.stride)) {
            (Base::Zero, Ok(stride @ 1..)) if self.offset < 0 => {
                Self { offset: self.offset.rem_euclid(stride), ..self }
            }
            _ => self,
        }
    }

    pub fn target(self, size: u64) -> Target {
        let may_repeat = matches!(self.base, Base::Object(_));
        Target { offset: self.offset, stride: self.stride, size, may_repeat }
    }
}

/// Joins and refines values, by what they point to.
pub(super) struct Lattice<'a> {
    pub types: &'a Types,
    pub fuel: &'a Fuel,
}

impl Lattice<'_> {
    /// What holds of a value that is either of two. The first is the one that enters a loop.
    pub fn join(&self, a: Value, b: Value) -> Value {
        let is_same_base = match (a.base, b.base) {
            _ if a == b => return a,
            (Base::Unreached, _) => return b,
            (_, Base::Unreached) => return a,
            (Base::Object(a), Base::Object(b)) => self.types[a].is_same(&self.types[b]),
            (a, b) => a == b,
        };
        let holder = a.holder.filter(|_| a.holder == b.holder);
        if is_same_base {
            let stride = gcd(gcd(a.stride, b.stride), a.offset.abs_diff(b.offset));
            Value { stride, holder, ..a }.reduced()
        } else if a == Value::ZERO && b.is_address() {
            b
        } else if b == Value::ZERO && a.is_address() {
            a
        } else if self.encloses(a, b) {
            Value { holder, ..b }
        } else if self.encloses(b, a) {
            Value { holder, ..a }
        } else {
            Value::UNKNOWN
        }
    }

    /// The better of two accounts of one pointer: the one that knows the outer object.
    pub fn better(&self, a: Value, b: Value) -> Option<Value> {
        if a == b || self.encloses(a, b) || self.is_viewed_as_scalars(a, b) {
            Some(self.completed(a, b))
        } else {
            (self.encloses(b, a) || self.is_viewed_as_scalars(b, a)).then_some(b)
        }
    }

    /// A pointer, with what another account of the same type adds: its holder, or its array.
    fn completed(&self, value: Value, other: Value) -> Value {
        match (value.base, other.base) {
            (Base::Object(a), Base::Object(b)) if self.types[a].is_same(&self.types[b]) => {
                let stride = if value.stride == 0 { other.stride } else { value.stride };
                Value { stride, holder: value.holder.or(other.holder), ..value }
            }
            _ => value,
        }
    }

    /// What data flow found, corrected by what the debug information states.
    pub fn refine(&self, found: Value, stated: Value) -> Value {
        match (found.base, stated.base) {
            (_, Base::Unreached) => found,
            (Base::Frame | Base::Image, _) if found.stride == 0 => found,
            (Base::Object(_), Base::Object(_)) => self.better(found, stated).unwrap_or(stated),
            // Its type is yet to be told.
            (Base::Allocation(_), Base::Object(ty))
                if self.types[ty].size == 1 && stated.holder.is_none() =>
            {
                found
            }
            _ => stated,
        }
    }

    /// Whether the object that `inner` counts from lies in the one that `outer` counts from.
    fn encloses(&self, outer: Value, inner: Value) -> bool {
        let Base::Object(ty) = inner.base else { return false };
        let start = outer.shifted(inner.offset.wrapping_neg());
        self.place(start).is_some_and(|place| place.starts(&self.types[ty]))
    }

    fn is_viewed_as_scalars(&self, record: Value, view: Value) -> bool {
        let is_record = |base| matches!(base, Base::Object(ty) if self.types[ty].is_record());
        // Libraries pass pointers to anything around as pointers to bytes.
        let is_bytes = |base| matches!(base, Base::Object(ty) if self.types[ty].size == 1);
        let is_erased = is_bytes(view.base) && view.holder.is_none() && !is_bytes(record.base);
        (is_erased || (is_record(record.base) && !is_record(view.base)))
            && self.place(record).is_some()
    }

    fn place(&self, value: Value) -> Option<Position<'_>> {
        let Base::Object(ty) = value.base else { return None };
        Position::find(&self.types[ty], value.target(1), self.fuel)
    }
}
