//! A runtime's `perf-PID.map`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hitm_fuzz::name_compiled_code("tmp/perf-7.map", bytes));
