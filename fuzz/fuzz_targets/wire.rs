//! Fuzzes the batches that cross between processes.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("wire"), |data| weir_fuzz::stored::wire(data));
