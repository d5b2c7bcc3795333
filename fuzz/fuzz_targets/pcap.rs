//! Fuzzes the reader of packet captures.
#![no_main]

libfuzzer_sys::fuzz_target!(init: weir_fuzz::seeds::plant("pcap"), |data| weir_fuzz::chunks::pcap(data));
