//! Fuzzes subscriptions and filters.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("terms"), |data| weir_fuzz::texts::terms(data));
