//! Where a function keeps its return address, from `.eh_frame` and `.debug_frame`.

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, LittleEndian, RegisterRule,
    UnwindContext, UnwindSection, Vendor,
};

use super::Binary;
use crate::dwarf::Reader;
use crate::elf::Elf;
use crate::instruction::{Architecture, Register};

/// How to find a function's caller from one of its instructions.
///
/// The *frame* is the stack pointer from before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRule {
    /// The register that the frame is found from.
    pub base: Register,
    /// What to add to that.
    pub offset: i64,
    /// Where the return address is from the frame, unless it is still in the link register.
    pub return_address: Option<i64>,
    /// Where the caller's frame pointer is from the frame, unless it is still in its register.
    pub frame_pointer: Option<i64>,
}

/// The first address that each entry of a section describes, and the entry's offset, sorted.
pub(super) type FrameIndex = Vec<(u64, usize)>;

impl Binary {
    /// The rule at an address, if the tables give one that needs no expression.
    pub fn frame_rule(&self, address: u64) -> Option<FrameRule> {
        if let Some(copied) = &self.copied {
            return copied.copy.frame_rule(self.architecture()?, address);
        }
        let image = self.image()?;
        let architecture = image.architecture()?;
        let vendor =
            if architecture == Architecture::Aarch64 { Vendor::AArch64 } else { Vendor::Default };
        let [eh_index, debug_index] = &self.frame_indexes;
        let mut eh_frame = EhFrame::new(image.section(".eh_frame"), LittleEndian);
        eh_frame.set_vendor(vendor);
        let bases = &bases(image);
        let index = eh_index.get_or_init(|| index(&eh_frame, bases));
        rule(&eh_frame, bases, index, architecture, address).or_else(|| {
            // Go has only this section.
            let mut debug_frame = DebugFrame::new(image.section(".debug_frame"), LittleEndian);
            debug_frame.set_vendor(vendor);
            let index = debug_index.get_or_init(|| self::index(&debug_frame, bases));
            rule(&debug_frame, bases, index, architecture, address)
        })
    }
}

fn bases(image: &Elf) -> BaseAddresses {
    let start = image.find_section(".eh_frame").map_or(0, |section| section.address);
    BaseAddresses::default().set_eh_frame(start)
}

/// The linker's own index is missing from static programs, and never covers `.debug_frame`.
fn index<'a, S: UnwindSection<Reader<'a>>>(section: &S, bases: &BaseAddresses) -> FrameIndex {
    let (mut entries, mut index) = (section.entries(bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(S::cie_from_offset)
        {
            index.push((function.initial_address(), function.offset()));
        }
    }
    index.sort_unstable();
    index
}

fn rule<'a, S: UnwindSection<Reader<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    index: &FrameIndex,
    architecture: Architecture,
    address: u64,
) -> Option<FrameRule> {
    let &(_, offset) = index[..index.partition_point(|&(start, _)| start <= address)].last()?;
    let function = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = function.unwind_info_for_address(section, bases, &mut context, address).ok()?;
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
    let slot = |register| match row.register(register) {
        Some(RegisterRule::Offset(offset)) => Some(Some(offset)),
        Some(RegisterRule::SameValue) | None => Some(None),
        _ => None,
    };
    Some(FrameRule {
        base: (usize::from(register.0) < Register::COUNT).then_some(Register(register.0 as u8))?,
        offset,
        return_address: slot(function.cie().return_address_register())?,
        frame_pointer: slot(gimli::Register(architecture.frame_pointer().0.into()))?,
    })
}
