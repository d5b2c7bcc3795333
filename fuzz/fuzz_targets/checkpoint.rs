//! Fuzzes the reading and restoring of checkpoints.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("checkpoint"), |data| weir_fuzz::stored::checkpoint(data));
