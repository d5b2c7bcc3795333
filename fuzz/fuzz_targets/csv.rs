//! Fuzzes the CSV decoder.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("csv"), |data| weir_fuzz::csv::check(data));
