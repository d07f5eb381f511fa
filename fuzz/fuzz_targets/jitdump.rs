//! A runtime's `jit-PID.dump`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hitm_fuzz::name_compiled_code("tmp/jit-7.dump", bytes));
