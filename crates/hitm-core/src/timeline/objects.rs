//! Tells which mapping records show the same file or piece of shared memory.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::map_record::{FileId, MapRecord};
use super::mapping::ObjectId;
use crate::Pid;
use crate::interner::Interner;
use crate::module::ModuleId;
use crate::module_list::ModuleList;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Anonymous,
    /// The first file to have an inode. System V segments number theirs apart from the other files
    /// of their device.
    File {
        device: u64,
        inode: u64,
        is_system_v: bool,
    },
    /// A later file with the inode of that one.
    Successor {
        first: ObjectId,
        generation: u64,
    },
    /// Known only by its build ID or its name.
    Module(ModuleId),
    /// Shared memory with neither a name nor an inode can be reached only by way of a fork.
    Unnamed(Pid, u64),
}

/// The first file at a path.
struct FirstFile {
    module: ModuleId,
    object: ObjectId,
}

pub(super) struct Objects {
    keys: Interner<Key>,
    /// By object: the first generation seen of its inode, or 0.
    generations: Vec<u64>,
    first_files: HashTable<FirstFile>,
    hasher: DefaultHashBuilder,
    /// Objects that turned out to be earlier ones under another kind of name.
    aliases: HashMap<ObjectId, ObjectId>,
}

impl Default for Objects {
    fn default() -> Self {
        let mut objects = Self {
            keys: Interner::default(),
            generations: Vec::new(),
            first_files: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            aliases: HashMap::new(),
        };
        objects.number(Key::Anonymous);
        objects
    }
}

impl Objects {
    /// No ID is this high.
    pub fn count(&self) -> usize {
        self.keys.len()
    }

    /// `module` is the record's own, among `modules`.
    pub fn of(&mut self, record: &MapRecord, module: ModuleId, modules: &ModuleList) -> ObjectId {
        let known = self.count();
        let object = match record.file {
            _ if record.is_anonymous() && !record.shared => return ObjectId::ANONYMOUS,
            Some(file) => self.of_file(file, record.name.starts_with(b"/SYSV")),
            None if record.is_anonymous() => self
                .number(Key::Unnamed(record.pid, record.range.start.wrapping_sub(record.offset))),
            None => self.number(Key::Module(module)),
        };
        let is_known_by_build_id = record.build_id.is_some();
        if !record.is_anonymous() && (record.file.is_some() || is_known_by_build_id) {
            let file = FirstFile { module, object };
            // The kernel gives an inode instead of a build ID whenever it cannot read that just then.
            let first = self.first_at_path(file, modules);
            if modules.has_build_id(first.module) != is_known_by_build_id
                && object.0 as usize >= known
            {
                let first = first.object;
                self.aliases.insert(object, first);
            }
        }
        self.aliases.get(&object).copied().unwrap_or(object)
    }

    fn of_file(
        &mut self,
        FileId { device, inode, generation }: FileId,
        is_system_v: bool,
    ) -> ObjectId {
        let first = self.number(Key::File { device, inode, is_system_v });
        let first_generation = &mut self.generations[first.0 as usize];
        if *first_generation == 0 {
            *first_generation = generation;
        }
        // A record without a generation is of the file that was there first.
        let is_first = generation == 0 || generation == *first_generation;
        if is_first { first } else { self.number(Key::Successor { first, generation }) }
    }

    fn first_at_path(&mut self, file: FirstFile, modules: &ModuleList) -> &FirstFile {
        let path = |file: &FirstFile| modules.path(file.module).as_os_str();
        let hash = |file: &FirstFile| self.hasher.hash_one(path(file));
        match self.first_files.entry(hash(&file), |other| path(other) == path(&file), hash) {
            Entry::Occupied(first) => first.into_mut(),
            Entry::Vacant(place) => place.insert(file).into_mut(),
        }
    }

    fn number(&mut self, key: Key) -> ObjectId {
        let object = ObjectId(self.keys.number(key));
        self.generations.resize(self.keys.len(), 0);
        object
    }
}
