//! Fuzzes SQL.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("sql"), |data| weir_fuzz::programs::sql(data));
