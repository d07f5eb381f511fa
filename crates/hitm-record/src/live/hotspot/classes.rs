//! The names of classes, and where their fields lie.

use hitm_recording::objects::LiveField;

use super::numbers::Numbers;
use super::vm::Vm;

/// A longer chain of superclasses is a loop.
const DEEPEST: usize = 64;
const STATIC: u32 = 0x8;
const VOLATILE: u32 = 0x40;

/// A field as its class lists it.
struct Declared {
    name: u32,
    descriptor: u32,
    offset: u32,
    access: u32,
    /// The VM adds fields to a few classes, and names them in a table of its own.
    is_injected: bool,
}

/// `java/util/Map$Entry` as source code has it. A class without a name keeps its number.
pub fn source_name(internal: &str) -> String {
    // A hidden class, such as a lambda's, ends with its address.
    let name = internal.split_once("+0x").map_or(internal, |(name, _)| name);
    let mut parts = name.split('$');
    let mut text = parts.next().unwrap_or_default().replace('/', ".");
    let mut is_generated = false;
    for part in parts {
        is_generated |= part.is_empty();
        let is_nested = !is_generated && part.starts_with(char::is_alphabetic);
        text.extend([if is_nested { "." } else { "$" }, part]);
    }
    text
}

/// The type that a descriptor such as `[Ljava/lang/String;` stands for, and its size unless it is
/// a reference.
pub fn described_type(descriptor: &str) -> Option<(String, Option<u64>)> {
    let element = descriptor.trim_start_matches('[');
    let (name, size) = match element {
        "Z" => ("boolean".into(), Some(1)),
        "B" => ("byte".into(), Some(1)),
        "C" => ("char".into(), Some(2)),
        "S" => ("short".into(), Some(2)),
        "I" => ("int".into(), Some(4)),
        "F" => ("float".into(), Some(4)),
        "J" => ("long".into(), Some(8)),
        "D" => ("double".into(), Some(8)),
        _ => (source_name(element.strip_prefix('L')?.strip_suffix(';')?), None),
    };
    let dimensions = descriptor.len() - element.len();
    Some((name + &"[]".repeat(dimensions), size.filter(|_| dimensions == 0)))
}

impl Vm<'_> {
    /// `java.lang.Class`, whose objects each end with the static fields of some class.
    pub fn class_of_classes(&self) -> Option<u64> {
        self.global("vmClasses::_klasses[static_cast<int>(vmClassID::Class_klass_knum)]")
    }

    /// A class's name as class files have it.
    pub fn internal_name(&self, class: u64) -> Option<String> {
        self.symbol(self.pointer(class, "Klass::_name")?)
    }

    /// The fields of a class's instances, with those that it inherits.
    pub fn instance_fields(&self, class: u64, reference_size: u64) -> Option<Vec<LiveField>> {
        let family = std::iter::successors(Some(class), |&it| self.pointer(it, "Klass::_super"));
        let mut fields = Vec::<LiveField>::new();
        for class in family.take(DEEPEST) {
            for mut field in self.own_fields(class, false, reference_size)? {
                if fields.iter().any(|hiding| hiding.name == field.name) {
                    let owner = source_name(&self.internal_name(class)?);
                    field.name = format!("{}.{}", owner.rsplit('.').next()?, field.name);
                }
                fields.push(field);
            }
        }
        Some(fields)
    }

    /// The offsets of static fields are in the class's `Class` object.
    pub fn own_fields(
        &self,
        class: u64,
        are_static: bool,
        reference_size: u64,
    ) -> Option<Vec<LiveField>> {
        let pool = self.pointer(class, "InstanceKlass::_constants")?;
        let declared = match self.version {
            17 => self.fields_in_slots(class),
            _ => self.fields_in_stream(class),
        };
        let wanted = declared?.into_iter().filter(|it| (it.access & STATIC != 0) == are_static);
        let describe = |field: Declared| {
            let text = |index: u32| match field.is_injected {
                true => {
                    self.symbol(self.word(self.place(0, "Symbol::_vm_symbols[0]")?, index.into())?)
                }
                false => self.text_constant(pool, index),
            };
            let (type_name, size) = described_type(&text(field.descriptor)?)?;
            Some(LiveField {
                name: text(field.name)?,
                type_name,
                offset: field.offset.into(),
                size: size.unwrap_or(reference_size),
                is_atomic: field.access & VOLATILE != 0,
            })
        };
        wanted.map(describe).collect()
    }

    /// Six slots for each field, and after them all one more for each that has a generic type.
    fn fields_in_slots(&self, class: u64) -> Option<Vec<Declared>> {
        const INJECTED: u16 = 0x400;
        const GENERIC: u16 = 0x800;
        const TAG_BITS: u32 = 2;
        let slots =
            self.array::<u16>(self.pointer(class, "InstanceKlass::_fields")?, "Array<u2>::_data")?;
        let (mut rest, mut fields) = (&slots[..], Vec::new());
        while let Some((&[access, name, descriptor, _value, low, high], after)) =
            rest.split_first_chunk()
        {
            rest = &after[..after.len().checked_sub((access & GENERIC != 0).into())?];
            fields.push(Declared {
                name: name.into(),
                descriptor: descriptor.into(),
                offset: (u32::from(high) << 16 | u32::from(low)) >> TAG_BITS,
                access: access.into(),
                is_injected: access & INJECTED != 0,
            });
        }
        Some(fields)
    }

    fn fields_in_stream(&self, class: u64) -> Option<Vec<Declared>> {
        const INJECTED: u32 = 1 << 1;
        /// Each adds a number: an initial value, a generic type and a group of `@Contended`.
        const OPTIONAL: u32 = 1 << 0 | 1 << 2 | 1 << 4;
        let stream = self
            .array(self.pointer(class, "InstanceKlass::_fieldinfo_stream")?, "Array<u1>::_data")?;
        let mut numbers = Numbers::new(&stream, self.version);
        let mut next = || numbers.unsigned();
        let count = next()?.checked_add(next()?)?;
        let field = |_| {
            let [name, descriptor, offset, access, flags] =
                [next()?, next()?, next()?, next()?, next()?];
            (0..(flags & OPTIONAL).count_ones()).try_for_each(|_| next().map(drop))?;
            Some(Declared { name, descriptor, offset, access, is_injected: flags & INJECTED != 0 })
        };
        (0..count).map(field).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_spelt_as_in_source() {
        let names = ["java/util/Map$Entry", "a/B$1", "B$$Lambda$14+0x0000000800c03000"];
        assert_eq!(names.map(source_name), ["java.util.Map.Entry", "a.B$1", "B$$Lambda$14"]);
        let types = ["J", "[[J", "[La/B$C;"].map(|it| described_type(it).unwrap());
        assert_eq!(
            types,
            [("long".into(), Some(8)), ("long[][]".into(), None), ("a.B.C[]".into(), None)]
        );
        assert_eq!(described_type("La/B"), None);
    }
}
