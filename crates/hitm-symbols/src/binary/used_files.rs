//! Which files a module's names come from, and where copies of them would be found.

use std::borrow::Cow;
use std::path::Path;

use super::Binary;
use crate::elf::Elf;
use crate::kernel::PROC_KALLSYMS;
use crate::locate::{
    FileRole, UsedFile, debug_directory_path, debug_link, exported_btf_path, unverified_path,
};

impl Binary {
    pub(crate) fn files(&self) -> Vec<UsedFile> {
        let (_, is_listed) = self.table.get_or_init(|| self.read_symbols());
        let companions = self.dwarf().map(|dwarf| dwarf.companion_files()).unwrap_or_default();
        let mut files = Vec::from_iter(self.jit.as_ref().map(|jit| jit.file.clone()));
        if let Some(image) = self.image() {
            files.push(self.used_image(image));
            let debug_file = self.debug_file.get().and_then(Option::as_deref);
            files.extend(debug_file.map(|elf| self.used_debug_file(elf, image)));
        }
        let list = is_listed.then(|| self.kallsyms()).flatten();
        let list =
            list.map(|it| UsedFile::new(FileRole::Kallsyms, &it.path, Path::new(PROC_KALLSYMS)));
        let btf = self.debug_info().is_none().then(|| self.btf()).flatten();
        let btf = btf.filter(|(_, bytes)| matches!(bytes, Cow::Owned(_)));
        let btf = btf
            .map(|it| UsedFile::new(FileRole::Btf, &it.0, &exported_btf_path(&self.finder.module)));
        files.into_iter().chain(companions).chain(list).chain(btf).collect()
    }

    /// A place by build ID lets two builds of one path stand side by side.
    fn used_image(&self, image: &Elf) -> UsedFile {
        let module = &self.finder.module;
        let place = match image.build_id().filter(|_| module.build_id.is_some()) {
            Some(_) if !image.has_code() => return self.used_debug_file(image, image),
            Some(id) => debug_directory_path(id, ""),
            None => unverified_path(module).into(),
        };
        UsedFile::new(FileRole::Binary, image.path(), &place)
    }

    fn used_debug_file(&self, elf: &Elf, image: &Elf) -> UsedFile {
        let link = debug_link(image).map(|(name, _)| name).unwrap_or_default();
        let by_id = image.build_id().map(|id| debug_directory_path(id, ".debug"));
        let place = by_id.unwrap_or_else(|| self.finder.module.path.with_file_name(link));
        UsedFile::new(FileRole::Debug, elf.path(), &place)
    }
}
