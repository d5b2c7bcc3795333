//! Fuzzes dates and durations.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("time"), |data| weir_fuzz::texts::time(data));
