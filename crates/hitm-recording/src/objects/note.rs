//! What a note says of an object. It is JSON, to which keys may be added.

use hitm_support::text::printable;
use serde::{Deserialize, Serialize};

use crate::{Nanos, Pid};

/// An object was at its address at each look between two times.
///
/// A note that repeats the process, the address and `since` replaces the earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectNote {
    /// Its process.
    pub pid: Pid,
    /// The first look.
    pub since: Nanos,
    /// The last.
    pub until: Nanos,
    /// What was seen.
    pub object: LiveObject,
}

/// An object in a running process. It holds names, sizes and addresses, and none of its data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveObject {
    /// Its first byte.
    pub start: u64,
    /// Its bytes.
    pub size: u64,
    /// Whether the size is what the allocator gave, which may be more than was asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rounded: bool,
    /// The class of the object at its start.
    #[serde(skip_serializing_if = "is_default")]
    pub class: Option<String>,
    /// That class's fields, if its runtime knows them. Only one note of the class needs them.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Vec<LiveField>,
    /// For an array, its elements.
    #[serde(skip_serializing_if = "is_default")]
    pub elements: Option<Elements>,
    /// The addresses of a C++ class's first virtual functions, which lead to its DWARF.
    /// A class without any is Java's.
    #[serde(skip_serializing_if = "is_default")]
    pub methods: Vec<u64>,
    /// The ways to it from global variables, shortest first.
    #[serde(skip_serializing_if = "is_default")]
    pub holders: Vec<Holder>,
    /// The return addresses at its allocation, innermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub site: Vec<u64>,
}

/// A field of a class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveField {
    /// Its name.
    pub name: String,
    /// The name of its type.
    pub type_name: String,
    /// Its offset in the object.
    pub offset: u64,
    /// Its bytes.
    pub size: u64,
    /// Whether it is atomic, as a volatile field is in Java.
    #[serde(skip_serializing_if = "is_default")]
    pub is_atomic: bool,
}

/// The elements of an array.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Elements {
    /// The name of their type.
    pub type_name: String,
    /// The offset of the first.
    pub offset: u64,
    /// The bytes of each.
    pub size: u64,
}

/// A chain of pointers from a global variable to an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    /// The address of the first pointer.
    pub global: u64,
    /// Where each further pointer is, in what the one before points to.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
    /// How far into the object the last one points.
    #[serde(skip_serializing_if = "is_default")]
    pub into: u64,
}

/// A pointer in an object on the way to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    /// Its offset from where the pointer before points.
    pub offset: u64,
    /// The bytes from that same place to the end of the allocation, which may be rounded.
    pub room: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ObjectNote {
    /// The kind of note that holds one.
    pub const KIND: u32 = 3;

    /// The note's payload.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it has only numbers and text")
    }

    pub(crate) fn from_bytes(payload: &[u8]) -> Option<Self> {
        let mut note: Self = serde_json::from_slice(payload).ok()?;
        let LiveObject { class, fields, elements, .. } = &mut note.object;
        let of_fields = fields.iter_mut().flat_map(|it| [&mut it.name, &mut it.type_name]);
        let of_elements = elements.iter_mut().map(|it| &mut it.type_name);
        class.iter_mut().chain(of_fields).chain(of_elements).for_each(|it| *it = printable(&*it));
        Some(note)
    }
}

impl LiveField {
    /// The name of what `synchronized` takes: an object's first word, or the whole of its monitor.
    pub const MONITOR: &str = "<monitor>";
}

impl LiveObject {
    /// The address after its last byte.
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.size)
    }

    /// Whether a JVM told of it. Then it may have moved just outside the times of its note.
    pub fn is_java(&self) -> bool {
        self.class.is_some() && self.methods.is_empty()
    }

    /// Whether another has its place and its class.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.start, self.size, &self.class, &self.elements)
            == (other.start, other.size, &other.class, &other.elements)
    }
}
