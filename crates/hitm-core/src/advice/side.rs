use hitm_support::text::wording::field_path;
use hitm_symbols::naming::DataName;

use crate::names::data_names::Named;

/// One of the two accesses that explain a finding's costliest line.
pub(crate) struct Side {
    pub named: Named,
    pub writes: bool,
    pub is_lock: bool,
    pub function: String,
}

impl Side {
    /// Its name, or else what its code does.
    pub fn describe(&self) -> String {
        let verb = if self.writes { "writes" } else { "reads" };
        let named = self.name().and_then(spelling).map(|name| format!("`{name}`"));
        named
            .unwrap_or_else(|| format!("what `{}` {verb} at byte {}", self.function, self.offset()))
    }

    pub fn offset(&self) -> u64 {
        self.named.offset
    }

    pub fn name(&self) -> Option<&DataName> {
        self.named.name.as_deref()
    }
}

/// What the source calls some data.
pub(super) fn spelling(name: &DataName) -> Option<String> {
    let owner = name.variable_or_holder().or(name.type_name.as_deref());
    Some(field_path(owner, name.field.as_deref())).filter(|it| !it.is_empty())
}
