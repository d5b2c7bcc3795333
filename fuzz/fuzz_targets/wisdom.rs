//! Fuzzes the Wisdom language.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("wisdom"), |data| weir_fuzz::programs::wisdom(data));
