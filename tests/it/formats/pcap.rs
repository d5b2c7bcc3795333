//! Packet captures.

use std::time::Duration;

use etherparse::PacketBuilder;
use pcap_file::DataLink;
use pcap_file::pcap::{PcapPacket, PcapWriter};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;
use weir::format::{Format, Wanted, decode_bytes};

use super::{decode, events, lines};

const TIME: Duration = Duration::from_micros(1_700_000_000_123_456);

/// TCP, UDP over IPv6, UDP and ICMP.
fn frames() -> [Vec<u8>; 4] {
    let link = || PacketBuilder::ethernet2([1; 6], [2; 6]);
    let ip = || link().ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64);
    let mut frames: [Vec<u8>; 4] = Default::default();
    ip().tcp(40_000, 22, 1, 512).syn().write(&mut frames[0], b"").unwrap();
    link().ipv6([1; 16], [2; 16], 64).udp(1, 2).write(&mut frames[1], b"").unwrap();
    ip().udp(5353, 53).write(&mut frames[2], b"hello").unwrap();
    ip().icmpv4_echo_request(1, 1).write(&mut frames[3], b"").unwrap();
    frames
}

fn pcap() -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = PcapWriter::new(&mut file).unwrap();
    for frame in frames() {
        writer.write_packet(&PcapPacket::new(TIME, frame.len() as u32, frame).unwrap()).unwrap();
    }
    file
}

fn pcapng() -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = PcapNgWriter::new(&mut file).unwrap();
    writer.write_pcapng_block(InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0)).unwrap();
    for frame in frames() {
        let (original_len, data) = (frame.len() as u32, frame.into());
        let packet = EnhancedPacketBlock { interface_id: 0, timestamp: TIME, original_len, data, options: Vec::new() };
        writer.write_pcapng_block(packet).unwrap();
    }
    file
}

#[test]
fn ipv4_packets_are_events() {
    let event = |protocol: &str, more: &str| {
        format!(
            r#"{{"timestamp":1700000000123,"trans_protocol":"{protocol}","src_ip":"192.0.2.1","dst_ip":"192.0.2.2"{more}}}"#
        )
    };
    let flags = r#""syn":true,"ack":false,"fin":false,"rst":false,"psh":false,"urg":false"#;
    let expected = [
        event("tcp", &format!(r#","src_port":40000,"dst_port":22,{flags},"app_protocol":"ssh""#)),
        event("udp", r#","src_port":5353,"dst_port":53,"length":5,"data":"hello""#),
        event("icmp", ""),
    ];
    for file in [pcap(), pcapng()] {
        let chunks = decode(&file, Format::Pcap, &[]);
        assert_eq!((events(&chunks), lines(&chunks)), (expected.to_vec(), vec![1, 3, 4]));
        let error = decode_bytes(&file[..file.len() - 5], Format::Pcap, &Wanted::all()).unwrap_err();
        assert_eq!(error.to_string(), "packet 4: the capture is cut short");
    }
    let error = decode_bytes("a,b\n".repeat(20), Format::Pcap, &Wanted::all()).unwrap_err();
    assert!(error.to_string().contains("not a valid capture"));
}

#[cfg(feature = "cli")]
#[test]
fn the_intrusion_example_finds_what_its_thresholds_say() {
    let alerts = |more: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_weir"));
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/intrusion"));
        command.args(["run", "intrusion.wisdomql", "--input", "Packets=capture.pcap", "--time", "timestamp"]);
        let output = command.args(more).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let line = |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap();
        let brief =
            |line: serde_json::Value| format!("{} {}", line["stream"], line["event"]["src_ip"]).replace('"', "");
        let mut alerts: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(line).map(brief).collect();
        alerts.sort();
        alerts
    };
    let (guessing, slow, fast) = ("BruteForce 203.0.113.9", "PortScans 198.51.100.23", "PortScans 198.51.100.7");
    for workers in ["1", "2", "3"] {
        assert_eq!(alerts(&["--workers", workers]), [guessing, fast]);
        assert_eq!(alerts(&["--workers", workers, "--changes", "tighten.jsonl"]), [guessing, slow, fast]);
    }
    assert_eq!(alerts(&["--set", "most_logins=50"]), [fast]);
}
