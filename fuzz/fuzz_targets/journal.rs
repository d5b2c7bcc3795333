//! Fuzzes the journal's reader and its recovery.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("journal"), |data| weir_fuzz::stored::journal(data));
