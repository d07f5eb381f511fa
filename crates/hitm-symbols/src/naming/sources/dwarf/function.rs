//! Where a function keeps its variables.

use std::ops::Range;

use gimli::Expression;

use super::location::{self, Location};
use super::{DwarfSource, FUEL_TO_KEEP};
use crate::dwarf::{Entry, Reader, Scan, file_path};
use crate::instruction::{Architecture, Register};
use crate::naming::holder::Holder;
use crate::naming::sources::{Function, Local, Pointee, Pointer, TypeSource};
use crate::naming::types::{Fuel, Language, Target, TypeId, idioms};

/// In members of the types of variables.
const FUEL_FOR_POINTERS: usize = 1 << 24;

/// In bytes of a result.
const LARGEST_IN_REGISTERS: u64 = 16;

struct Reading {
    function: Function,
    /// The register and offset, where none stands for the canonical frame address.
    frame_base: Option<(Option<Register>, i64)>,
    fuel: Fuel,
}

/// A function, an inlined call or a block.
struct Scope {
    depth: usize,
    code: Vec<Range<u64>>,
    /// Whether a library named its variables.
    is_library: bool,
    is_inlined: bool,
}

/// A variable of a function.
struct Declared {
    ty: TypeId,
    name: Option<Holder>,
    /// See [`Pointer::is_passing`].
    is_passing: bool,
}

impl<'a> DwarfSource<'a> {
    pub(super) fn read_function(&mut self, entry: Entry<'a>) -> Option<Function> {
        let mut function = Function {
            code: self.dwarf.checked(entry.code())?,
            language: self.language(&entry),
            ..Function::default()
        };
        self.add_conventions(&mut function, &entry);
        let mut scopes: Vec<Scope> = Vec::new();
        let fuel = Fuel::new(FUEL_FOR_POINTERS);
        let mut reading = Reading { function, frame_base: frame_base(&entry), fuel };
        let mut scan = self.dwarf.checked(Scan::within(&entry.unit, entry.die.offset()))?;
        while let Some((depth, abbreviation)) = self.dwarf.checked(scan.next())? {
            self.spend(1 + abbreviation.attributes().len())?;
            while scopes.pop_if(|open| open.depth >= depth).is_some() {}
            let mut read = || self.dwarf.checked(scan.read()).cloned();
            match abbreviation.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    let variable = read()?;
                    self.add_variable(&mut reading, &variable, scopes.last()?);
                }
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => {
                    self.add_call(&mut reading.function, &read()?);
                }
                // A nested function has its own frame.
                gimli::DW_TAG_subprogram if depth > 0 => {
                    scopes.push(Scope {
                        depth,
                        code: Vec::new(),
                        is_library: false,
                        is_inlined: false,
                    });
                }
                gimli::DW_TAG_subprogram
                | gimli::DW_TAG_lexical_block
                | gimli::DW_TAG_inlined_subroutine => {
                    let scope = read()?;
                    let code = self.dwarf.checked(scope.code())?;
                    self.spend(code.len() * FUEL_TO_KEEP)?;
                    let is_library = match scope.die.tag() {
                        gimli::DW_TAG_lexical_block => scopes.last()?.is_library,
                        _ => self.is_library(&scope),
                    };
                    let is_inlined = scope.die.tag() == gimli::DW_TAG_inlined_subroutine;
                    scopes.push(Scope { depth, code, is_library, is_inlined });
                }
                _ => {}
            }
        }
        // A variable that was passed over may be the one that corrects another.
        reading.fuel.spend(0).and(self.spend(0)).map(|()| reading.function)
    }

    /// Adds what the calling convention puts in registers.
    fn add_conventions(&mut self, function: &mut Function, entry: &Entry<'a>) -> Option<()> {
        if function.language != Some(Language::Go) {
            function.captures = self.captures_of(entry).and_then(|key| self.load(key, 0));
            let ty = self.load(self.type_of(entry)?, 0)?;
            let is_large = self.types[ty].is_record() && self.types[ty].size > LARGEST_IN_REGISTERS;
            function.result_in_memory = is_large.then_some(ty);
            return Some(());
        }
        // Go's assembly may use the goroutine's register for anything.
        let file = entry.source_line(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line).file;
        let file = file.and_then(|file| file_path(entry.unit.with_lines(), file));
        let is_compiled = file.is_none_or(|file| !file.ends_with(".s"));
        let goroutine = self.go_types().goroutine.filter(|_| is_compiled)?;
        let to = Pointee::of_type(self.load(goroutine, 0)?);
        let register = match self.dwarf.elf().architecture()? {
            Architecture::Aarch64 => Register(28),
            Architecture::X86_64 => Register(14),
        };
        let code = function.code.first()?.clone();
        function.pointers.push(Pointer { code, register, to, offset: 0, is_passing: false });
        Some(())
    }

    fn is_library(&mut self, function: &Entry<'a>) -> bool {
        let Some(origin) = self.origins(function).find(|it| it.has(gimli::DW_AT_name)) else {
            return false;
        };
        self.name(&origin).is_some_and(idioms::is_library_function) || self.is_standard(&origin)
    }

    fn add_call(&self, function: &mut Function, call: &Entry<'a>) -> Option<()> {
        let after = call.die.attr_value(gimli::DW_AT_call_return_pc);
        let after = after.or_else(|| call.die.attr_value(gimli::DW_AT_low_pc))?;
        let callee = self.referent(call, gimli::DW_AT_call_origin);
        let callee = callee.or_else(|| self.referent(call, gimli::DW_AT_abstract_origin))?;
        let after = call.unit.get().attr_address(after).ok()??;
        if self.origins(&callee).any(|it| it.has(gimli::DW_AT_noreturn)) {
            function.dead_ends.insert(after);
        }
        function.results.insert(after, self.type_of(&callee)?);
        Some(())
    }

    fn add_variable(
        &mut self,
        reading: &mut Reading,
        variable: &Entry<'a>,
        scope: &Scope,
    ) -> Option<()> {
        let mut locations = self.dwarf.checked(locations(variable, &scope.code, &self.fuel))?;
        let mut is_passing = false;
        // Go puts the variables of all the cases of a type switch in one place, throughout.
        if reading.function.language == Some(Language::Go) && scope.depth > 0 {
            let start = scope.code.iter().map(|it| it.start).min()?;
            is_passing = !scope.is_inlined && locations.iter().any(|(code, _)| code.start < start);
            self.spend(locations.len().saturating_mul(scope.code.len()))?;
            let within = |(code, expression): (Range<u64>, _)| {
                let parts =
                    scope.code.iter().map(move |it| it.start.max(code.start)..it.end.min(code.end));
                parts.filter(|part| !part.is_empty()).map(move |part| (part, expression))
            };
            locations = locations.into_iter().flat_map(within).collect();
        }
        locations.first()?;
        let ty = self.load(self.type_of(variable)?, 0)?;
        let name = self.origins(variable).find_map(|it| self.name(&it));
        let name = name.filter(|_| !scope.is_library).and_then(idioms::member_name);
        let declared = Declared { ty, name: name.as_deref().and_then(Holder::local), is_passing };
        for (code, expression) in locations {
            let mut pieces = location::pieces(variable.unit.get(), expression);
            // Go repeats some pieces, which moves those after them.
            if pieces.last().is_some_and(|(bytes, _)| bytes.start >= self.types[ty].size) {
                pieces.truncate(1);
            }
            for (bytes, location) in pieces {
                self.spend(FUEL_TO_KEEP)?;
                let bytes = bytes.start..bytes.end.min(self.types[ty].size);
                self.add_piece(reading, &declared, code.clone(), bytes, location);
            }
        }
        Some(())
    }

    fn add_piece(
        &mut self,
        reading: &mut Reading,
        variable: &Declared,
        code: Range<u64>,
        bytes: Range<u64>,
        location: Location,
    ) -> Option<()> {
        let (function, ty, name) = (&mut reading.function, variable.ty, variable.name.clone());
        let is_passing = variable.is_passing;
        let start = i64::try_from(bytes.start).ok()?;
        let mut pointee = || {
            let target = Target { offset: start, stride: 0, size: 8, may_repeat: false };
            self.pointee_at(ty, target, name.as_ref(), &reading.fuel)
        };
        match location {
            Location::Value(register, excess) => {
                let (to, offset) = (pointee()?, excess.checked_neg()?);
                // The address of a scalar field says nothing of the struct around it.
                let target = &self.types[to.ty];
                if target.is_record() || offset.unsigned_abs() <= target.size {
                    function.pointers.push(Pointer { code, register, to, offset, is_passing });
                }
            }
            Location::EntryValue(register) => {
                let entry = function.code.first()?.start;
                let code = entry..entry + 1;
                function.pointers.push(Pointer {
                    code,
                    register,
                    to: pointee()?,
                    offset: 0,
                    is_passing,
                });
            }
            Location::Memory(register, offset) => {
                if self.types[ty].is_record() {
                    let (code, offset) = (code.clone(), start.checked_sub(offset)?);
                    let to = Pointee { holder: name.clone(), ..Pointee::of_type(ty) };
                    function.pointers.push(Pointer { code, register, to, offset, is_passing });
                }
                function.locals.push(Local { code, base: Some(register), offset, ty, bytes, name });
            }
            Location::Frame(offset) => {
                let (base, start) = reading.frame_base?;
                let offset = start.checked_add(offset)?;
                function.locals.push(Local { code, base, offset, ty, bytes, name });
            }
            Location::CallFrame => {
                function.locals.push(Local { code, base: None, offset: 0, ty, bytes, name });
            }
            Location::Fixed(_) => {}
        }
        Some(())
    }
}

fn frame_base(function: &Entry<'_>) -> Option<(Option<Register>, i64)> {
    let expression = function.die.attr(gimli::DW_AT_frame_base)?.exprloc_value()?;
    match location::pieces(function.unit.get(), expression).first()?.1 {
        Location::CallFrame => Some((None, 0)),
        Location::Value(register, offset) | Location::Memory(register, offset) => {
            Some((Some(register), offset))
        }
        _ => None,
    }
}

type Locations<'a> = Vec<(Range<u64>, Expression<Reader<'a>>)>;

/// A variable's locations and the code in which each holds.
fn locations<'a>(
    variable: &Entry<'a>,
    scope: &[Range<u64>],
    fuel: &Fuel,
) -> gimli::Result<Locations<'a>> {
    let mut locations = Vec::new();
    let Some(attribute) = variable.die.attr(gimli::DW_AT_location) else { return Ok(locations) };
    if let Some(expression) = attribute.exprloc_value() {
        fuel.spend(scope.len() * FUEL_TO_KEEP);
        locations.extend(scope.iter().map(|code| (code.clone(), expression)));
    } else if let Some(mut list) = variable.unit.get().attr_locations(attribute.value())? {
        while let Some(entry) = list.next()?
            && fuel.spend(FUEL_TO_KEEP).is_some()
        {
            locations.push((entry.range.begin..entry.range.end, entry.data));
        }
    }
    Ok(locations)
}
