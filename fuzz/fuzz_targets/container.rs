//! perf.data in file and pipe form, through to the report.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(hitm_fuzz::report(bytes)));
