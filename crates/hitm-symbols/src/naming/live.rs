//! Types for the objects that were found in a running process: by the pointers that led to them,
//! by their virtual functions, or as their runtime described them.

use std::sync::Arc;

use hitm_support::text::wording::field_path;

use super::types::{Fuel, Member, Position, Shape, Target, Type, idioms};
use super::{DataNames, FieldKind, Image, Language, Layout};
use crate::module::{ModuleAddress, ModuleId};

const POINTER: u64 = 8;

/// A pointer that a global variable holds or leads to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pointer {
    /// What the source calls it, such as `threads[3].queue`.
    pub name: String,
    /// The same without indices.
    pub pattern: String,
    /// What it points to, if its type says.
    pub target: Option<Layout>,
    /// Whether its own type is known.
    pub is_typed: bool,
    /// Whether it is that of a vector or a slice.
    pub is_sequence: bool,
    module: ModuleId,
}

impl DataNames<'_> {
    /// The pointer at a run-time address in a variable of the image.
    pub fn global_pointer(&mut self, image: Image, address: u64) -> Option<Pointer> {
        let global = self.globals_in(image, address..address.checked_add(1)?).pop()?;
        let (module, offset) = (image.at.module, address.checked_sub(global.addresses.start)?);
        let (pattern, is_typed, is_sequence) = (global.name.clone(), false, false);
        let whole =
            Pointer { name: global.name, pattern, target: None, is_typed, is_sequence, module };
        match &global.layout {
            Some(layout) => self.pointer_in(whole, layout, offset, false),
            None => (global.addresses.end - global.addresses.start == POINTER).then_some(whole),
        }
    }

    /// The pointer at an offset from where another points, which is to one object or to an array.
    pub fn next_pointer(
        &mut self,
        mut from: Pointer,
        offset: u64,
        is_array: bool,
    ) -> Option<Pointer> {
        let layout = from.target.take()?;
        if !is_array {
            let is_arrow = layout.0.is_record();
            return self.pointer_in(from, &layout, offset, is_arrow);
        }
        from.name += &format!("[{}]", offset.checked_div(layout.size())?);
        from.pattern += "[]";
        self.pointer_in(from, &layout, offset % layout.size(), false)
    }

    fn pointer_in(
        &mut self,
        outer: Pointer,
        layout: &Layout,
        offset: u64,
        is_arrow: bool,
    ) -> Option<Pointer> {
        let field = layout.name_at(offset, Some(POINTER as u16))?;
        // A C++ container's later pointers are to its end, or to its own bookkeeping.
        let is_rust = layout.nested_at(offset).last()?.layout.language() == Some(Language::Rust);
        if field.field_bytes.start != field.offset && !is_rust {
            return None;
        }
        let at = Target { offset: offset as i64, stride: 0, size: POINTER, may_repeat: false };
        let place = Position::find(&layout.0, at, &Fuel::for_one_type())?;
        let (mut keys, source) = (place.pointees(), &mut self.catalog(outer.module)?.source);
        // Of a union's pointers, any may be meant.
        let key = keys.next()?.filter(|_| keys.next().is_none());
        let target = key.and_then(|key| source.held(key, 0)).filter(|it| it.size > 0).map(Layout);
        let join = |outer: &str, field: Option<&str>| match field {
            Some(field) if is_arrow => format!("{outer}->{field}"),
            _ => field_path(Some(outer), field),
        };
        Some(Pointer {
            name: join(&outer.name, field.field.as_deref()),
            pattern: join(&outer.pattern, field.field_pattern.as_deref()),
            target,
            is_typed: true,
            is_sequence: place.is_in_sequence(),
            module: outer.module,
        })
    }

    /// The layout of a C++ class, if the function at `method` is one of its own.
    pub fn class_of_method(&mut self, method: ModuleAddress, class: &str) -> Option<Layout> {
        let entry = self.symbols.binary(method.module)?.address(method.offset)?;
        let source = &mut self.catalog(method.module)?.source;
        let function = source.function(entry)?;
        // Unoptimised code keeps `this` in its frame.
        let in_frame = function.locals.first().and_then(|it| match source.types()[it.ty].shape {
            Shape::Pointer(target) => source.load(target?, 0),
            _ => None,
        });
        let at_entry = function.pointers.iter().filter(|it| it.code.contains(&entry));
        let candidates = at_entry.map(|pointer| pointer.to.ty).chain(in_frame);
        let class = idioms::type_name(class.as_bytes())?;
        // DWARF and the demangler spell a template's arguments differently.
        let stem = |name: &str| name.split('<').next().map(String::from);
        let mut types = candidates.map(|id| &source.types()[id]);
        let found = types.find(|ty| ty.name.as_deref().is_some_and(|it| stem(it) == stem(&class)));
        found.cloned().map(Layout)
    }
}

impl Layout {
    /// An array of so many of this type.
    pub fn array(&self, count: u64) -> Self {
        Self(Arc::new(Type { is_open_ended: false, ..Type::array(self.0.clone(), Some(count)) }))
    }

    /// A type that is not divided further.
    pub fn scalar(name: &str, size: u64, kind: FieldKind) -> Self {
        Self(Arc::new(Type { kind, ..Type::new(Some(name.into()), size, Shape::Scalar) }))
    }

    /// A Java class, given the name, offset and type of each field.
    pub fn java_class<'a>(
        name: &str,
        size: u64,
        fields: impl Iterator<Item = (Option<&'a str>, u64, Self)>,
    ) -> Self {
        let members = fields.map(|(name, offset, layout)| {
            Member::new(name.map(Arc::from), layout.0, offset.saturating_mul(8), None)
        });
        let class = Type::record(None, size, members.collect());
        Self(Arc::new(Type { name: Some(name.into()), language: Some(Language::Java), ..class }))
    }
}
