//! Fuzzes the JSON decoders.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("json"), |data| weir_fuzz::json::check(data));
