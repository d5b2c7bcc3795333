//! The event of an IPv4 packet that carries TCP, UDP or ICMP.

use std::time::Duration;

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use pcap_file::DataLink;
use weir_operators::data::{Cell, ColumnBuilder, Name, Records, Value};

use crate::format::{Chunk, Wanted};

/// Every field that an event can have.
const FIELDS: [&str; 15] = [
    "timestamp",
    "trans_protocol",
    "src_ip",
    "dst_ip",
    "src_port",
    "dst_port",
    "syn",
    "ack",
    "fin",
    "rst",
    "psh",
    "urg",
    "app_protocol",
    "length",
    "data",
];

/// The services that are known by their port, in ascending order.
const SERVICES: [(u16, &str); 29] = [
    (20, "ftp-data"),
    (21, "ftp"),
    (22, "ssh"),
    (23, "telnet"),
    (25, "smtp"),
    (43, "whois"),
    (53, "domain"),
    (79, "finger"),
    (80, "http"),
    (88, "kerberos"),
    (110, "pop3"),
    (111, "sunrpc"),
    (119, "nntp"),
    (123, "ntp"),
    (139, "netbios-ssn"),
    (143, "imap"),
    (161, "snmp"),
    (179, "bgp"),
    (389, "ldap"),
    (443, "https"),
    (445, "microsoft-ds"),
    (587, "submission"),
    (636, "ldaps"),
    (993, "imaps"),
    (995, "pop3s"),
    (1433, "ms-sql-s"),
    (3306, "mysql"),
    (3389, "ms-wbt-server"),
    (5432, "postgresql"),
];

/// What stands before the IP header.
#[derive(Clone, Copy, Debug)]
enum Link {
    Ethernet,
    /// So many bytes, with the protocol's number at the given offset.
    Cooked(usize, usize),
    /// So many bytes.
    Opaque(usize),
}

/// A frame as it was captured.
#[derive(Debug)]
pub(super) struct Frame {
    link: Link,
    millis: Option<i64>,
    data: Vec<u8>,
}

impl Frame {
    /// None if frames of this link type cannot be read.
    pub(super) fn new(link: DataLink, time: Option<Duration>, data: &[u8]) -> Option<Frame> {
        let link = match link {
            DataLink::ETHERNET => Link::Ethernet,
            DataLink::LINUX_SLL => Link::Cooked(16, 14),
            DataLink::LINUX_SLL2 => Link::Cooked(20, 0),
            DataLink::NULL | DataLink::LOOP => Link::Opaque(4),
            DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => Link::Opaque(0),
            _ => return None,
        };
        Some(Frame { link, millis: time.and_then(|time| time.as_millis().try_into().ok()), data: data.into() })
    }

    /// The layers, as far as they were captured.
    fn layers(&self) -> Option<LaxSlicedPacket<'_>> {
        match self.link {
            Link::Ethernet => LaxSlicedPacket::from_ethernet(&self.data).ok(),
            Link::Cooked(length, protocol) => {
                let protocol = EtherType(u16::from_be_bytes(*self.data.get(protocol..)?.first_chunk()?));
                Some(LaxSlicedPacket::from_ether_type(protocol, self.data.get(length..)?))
            }
            Link::Opaque(length) => LaxSlicedPacket::from_ip(self.data.get(length..)?).ok(),
        }
    }

    /// The value of each of [`FIELDS`]; none if the frame is not an event.
    fn event(&self) -> Option<[Value; FIELDS.len()]> {
        let layers = self.layers()?;
        let LaxNetSlice::Ipv4(ip) = layers.net? else { return None };
        let (protocol, ports, tcp, payload) = match layers.transport? {
            TransportSlice::Tcp(tcp) => {
                ("tcp", Some([tcp.source_port(), tcp.destination_port()]), Some(tcp.clone()), tcp.payload())
            }
            TransportSlice::Udp(udp) => ("udp", Some([udp.source_port(), udp.destination_port()]), None, udp.payload()),
            TransportSlice::Icmpv4(icmp) => ("icmp", None, None, icmp.payload()),
            _ => return None,
        };
        let [from, to] = [ip.header().source_addr(), ip.header().destination_addr()].map(|ip| ip.to_string().into());
        let [from_port, to_port] = [0, 1].map(|end| ports.map(|ports| u32::from(ports[end])).into());
        let flags = tcp.as_ref().map(|tcp| [tcp.syn(), tcp.ack(), tcp.fin(), tcp.rst(), tcp.psh(), tcp.urg()]);
        let [syn, ack, fin, rst, psh, urg] = std::array::from_fn(|flag| flags.map(|flags| flags[flag]).into());
        let service = tcp.and(ports).map(|[from, to]| service(to).or(service(from)).unwrap_or("unknown")).into();
        let payload = Some(payload).filter(|payload| !payload.is_empty());
        let length = payload.map(|payload| payload.len() as i64).into();
        let data = payload.map(|payload| Name::new(String::from_utf8_lossy(payload))).into();
        let (time, protocol) = (self.millis.into(), protocol.into());
        Some([time, protocol, from, to, from_port, to_port, syn, ack, fin, rst, psh, urg, service, length, data])
    }
}

fn service(port: u16) -> Option<&'static str> {
    SERVICES.binary_search_by_key(&port, |service| service.0).ok().map(|index| SERVICES[index].1)
}

#[derive(Debug)]
struct Events(Vec<[Value; FIELDS.len()]>);

impl Records for Events {
    fn visit(&self, record: usize, field: &mut dyn FnMut(&str, Cell<'_>)) {
        let fields = FIELDS.iter().zip(&self.0[record]).filter(|(_, value)| !value.is_null());
        fields.for_each(|(name, value)| field(name, value.cell()));
    }
}

/// Decodes frames, the first of which has the number `first`.
pub(super) fn decode(frames: Vec<Frame>, first: u64, wanted: &Wanted) -> Chunk {
    let events = frames.iter().zip(first..).filter_map(|(frame, number)| Some((frame.event()?, number)));
    let (events, numbers): (Vec<_>, Vec<_>) = events.unzip();
    let names = FIELDS.map(Name::new_static);
    let column = |name: &Name| {
        let (field, mut column) = (wanted.position(&names, name)?, ColumnBuilder::with_capacity(events.len()));
        events.iter().for_each(|event| column.push(event[field].cell()));
        Some(column.finish())
    };
    let chunk = Chunk::new(wanted, events.len(), first, wanted.needs.fields.iter().map(column));
    Chunk { sample: names.into(), ..chunk.on_lines(numbers).with_records(wanted, Events(events)) }
}
