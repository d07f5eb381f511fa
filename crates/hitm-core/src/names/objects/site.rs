//! The program's own code among the calls that led to an allocation.

use hitm_recording::timeline::MappingCursor;

use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::findings::code_key::CodeKey;
use crate::names::callers::is_runtime;
use crate::names::label::{is_library, label_of};
use crate::report::Frame;

/// The label and the frame of each, innermost first, given the return addresses in some process.
pub(super) fn own_code(
    context: Context,
    process: ProcessAddress,
    returns: &[u64],
) -> Vec<(String, Option<Frame>)> {
    let (mut cursor, mut own) = (MappingCursor::new(context.timeline), Vec::new());
    // A call is just before its return address.
    let calls = returns.iter().map(|it| ProcessAddress { address: it.wrapping_sub(1), ..process });
    for call in calls.map(|call| CodeKey::of(&mut cursor, call)) {
        let Some(at) = call.module_address().filter(|_| !is_runtime(context, call)) else {
            continue;
        };
        let frames = context.symbols.code(&[at]).swap_remove(0).frames;
        if frames.is_empty() {
            own.push((label_of(context, call, &[]), None));
        }
        for frame in frames.into_iter().filter(|frame| !is_library(frame)) {
            own.push((label_of(context, call, std::slice::from_ref(&frame)), Some(frame)));
        }
    }
    // Code without source is a library's, if its callers have some.
    let has_source = |frame: &Option<Frame>| frame.as_ref().is_some_and(|it| it.file.is_some());
    if own.iter().any(|(_, frame)| has_source(frame)) {
        own.retain(|(_, frame)| has_source(frame));
    }
    own
}
