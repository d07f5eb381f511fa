//! Why a fix is left out of the patch.

use std::fmt;

use crate::source::Token;

pub(crate) type Result<T = ()> = std::result::Result<T, Obstacle>;

/// Why a fix is left out of the patch. It displays as a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle(String);

impl Obstacle {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    pub(crate) fn at(token: Token, reason: &str) -> Self {
        Self(format!("{reason} ({})", token.place()))
    }

    pub(crate) fn disagreement(place: &str) -> Self {
        Self(format!(
            "the declaration at {place} is not the one that was recorded; \
             if it has changed, rebuild and record again"
        ))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Obstacle {}

/// Fails if there is such a token.
pub(crate) fn forbid(token: Option<Token>, reason: &str) -> Result {
    token.map_or(Ok(()), |token| Err(Obstacle::at(token, reason)))
}

pub(crate) const PACKED: &str = "it is packed, or lies in a type that is";
pub(crate) const SHARED: &str = "it lies in shared memory or a mapped file, so every program that \
    uses that must be rebuilt and what is stored there made anew; --shared patches it all the same";
pub(crate) const EXPORTED: &str = "code outside this folder may depend on its layout";
pub(crate) const LIBRARY_TYPE: &str = "it is no struct that is declared under the current folder";
pub(crate) const NOT_OWN: &str =
    "it is a scalar or a library's type, so what holds it has to change";
pub(crate) const NAMESAKE: &str = "its uses cannot be told from another name's";
pub(crate) const USED_WHOLE: &str = "it would have to be wrapped, and is used as a whole";
pub(crate) const NEEDS_ALIGNMENT: &str =
    "only alignment mends it, which an allocation does not give";
