use super::Context;
use super::touch::Spot;
use crate::module::{ModuleAddress, ModuleId};
use crate::timeline::Space;

/// An instruction, the same in every process that maps its file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CodeKey {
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
    pub fn of(context: Context, code: Spot) -> Self {
        Self::new(code.module_address(context), code)
    }

    #[inline(always)]
    pub fn new(at: Option<ModuleAddress>, code: Spot) -> Self {
        match at {
            Some(at) => Self { owner: Owner::Module(at.module), offset: at.offset },
            None => Self { owner: Owner::Space(code.space), offset: code.address },
        }
    }

    pub fn module_address(self) -> Option<ModuleAddress> {
        match self.owner {
            Owner::Module(module) => Some(ModuleAddress { module, offset: self.offset }),
            Owner::Space(_) => None,
        }
    }
}
