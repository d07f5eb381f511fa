use hitm_recording::timeline::{MappingCursor, Space};
use hitm_symbols::module::{ModuleAddress, ModuleId};

use crate::evidence::kept_access::ProcessAddress;

/// An instruction, the same in every process that maps its file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CodeKey {
    owner: Owner,
    /// Its offset in a module, or else its address.
    pub offset: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Owner {
    Module(ModuleId),
    Space(Space),
}

impl CodeKey {
    pub fn of(cursor: &mut MappingCursor, code: ProcessAddress) -> Self {
        match code.module_address_by(cursor) {
            Some(at) => Self::in_module(at),
            None => Self { owner: Owner::Space(code.space), offset: code.address },
        }
    }

    pub fn in_module(at: ModuleAddress) -> Self {
        Self { owner: Owner::Module(at.module), offset: at.offset }
    }

    /// Two words that no other key has. The first is far below the highest.
    pub fn words(self) -> [u64; 2] {
        match self.owner {
            Owner::Module(module) => [module.0.into(), self.offset],
            Owner::Space(space) => [1 << 32 | u64::from(space.number()), self.offset],
        }
    }

    /// Undoes [`Self::words`].
    pub fn of_words([owner, offset]: [u64; 2]) -> Self {
        let space = || Owner::Space(zerocopy::transmute!(owner as u32));
        Self {
            owner: u32::try_from(owner).map_or_else(|_| space(), |it| Owner::Module(ModuleId(it))),
            offset,
        }
    }

    pub fn module_address(self) -> Option<ModuleAddress> {
        match self.owner {
            Owner::Module(module) => Some(ModuleAddress { module, offset: self.offset }),
            Owner::Space(_) => None,
        }
    }
}
