//! The program's own code among the calls that led to an allocation.

use hitm_recording::timeline::MappingCursor;

use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::findings::code_key::CodeKey;
use crate::names::label::CodeNames;
use crate::report::Frame;

/// The label and the frame of each, innermost first, given the return addresses in some process.
pub(super) fn own_code(
    context: Context,
    process: ProcessAddress,
    returns: &[u64],
) -> Vec<(String, Option<Frame>)> {
    let mut cursor = MappingCursor::new(context.timeline);
    // A call is just before its return address.
    let calls = returns.iter().map(|it| ProcessAddress { address: it.wrapping_sub(1), ..process });
    let calls = calls.map(|call| CodeKey::of(&mut cursor, call));
    let calls = Vec::from_iter(calls.filter(|call| call.module_address().is_some()));
    let names = CodeNames::of(context, calls.iter().copied());
    let levels = calls.iter().flat_map(|&call| names.levels(call)).filter(|level| level.is_own);
    let mut own = Vec::from_iter(levels.map(|level| (level.label(context), level.frame.cloned())));
    // Code without source is a library's, if its callers have some.
    let has_source = |frame: &Option<Frame>| frame.as_ref().is_some_and(|it| it.file.is_some());
    if own.iter().any(|(_, frame)| has_source(frame)) {
        own.retain(|(_, frame)| has_source(frame));
    }
    own
}
