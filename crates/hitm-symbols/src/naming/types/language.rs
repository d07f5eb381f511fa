//! The languages whose idioms hitm knows.

use serde::{Deserialize, Serialize};

/// The language that a type or some code is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// C.
    C,
    /// C++.
    #[serde(rename = "c++")]
    Cpp,
    /// Rust.
    Rust,
    /// Go.
    Go,
    /// Java.
    Java,
}

impl Language {
    pub(crate) fn of_dwarf(language: gimli::DwLang) -> Option<Self> {
        match language.static_string()?.strip_prefix("DW_LANG_")? {
            "Rust" => Some(Self::Rust),
            "Go" => Some(Self::Go),
            name if name.starts_with("C_plus_plus") => Some(Self::Cpp),
            name => {
                name.strip_prefix('C')?.bytes().all(|it| it.is_ascii_digit()).then_some(Self::C)
            }
        }
    }

    /// By a source file's ending. That of a header does not tell.
    pub fn of_file(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "c" => Some(Self::C),
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "tcc" => Some(Self::Cpp),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            "java" => Some(Self::Java),
            _ => None,
        }
    }
}
