//! Fuzzes the log's decoder.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("log"), |data| weir_fuzz::json::log(data));
