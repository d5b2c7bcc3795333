"""Writes capture.pcap: a minute of made-up TCP handshakes between addresses reserved for documentation."""

import struct
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

START_MS = 1_700_000_000_000
SERVER = "192.0.2.10"
SYN, RST, ACK = 0x02, 0x04, 0x10
OPEN_PORTS = {22, 443}


def frame(source: str, source_port: int, target: str, target_port: int, flags: int) -> bytes:
    """An Ethernet frame with an empty TCP segment. Checksums are left at zero."""
    addresses = IPv4Address(source).packed + IPv4Address(target).packed
    ip = struct.pack("!BBHHHBBH", 0x45, 0, 40, 0, 0, 64, 6, 0) + addresses
    tcp = struct.pack("!HHIIBBHHH", source_port, target_port, 0, 0, 0x50, flags, 65535, 0, 0)
    return bytes(12) + b"\x08\x00" + ip + tcp


def attempts() -> Iterator[tuple[int, str, int]]:
    """The time from the start, the client and the port of each connection."""
    yield from ((1000 * n, f"192.0.2.{100 + n % 5}", 443) for n in range(60))  # ordinary visitors
    yield from ((2000 + 50 * n, "198.51.100.7", 1000 + n) for n in range(40))  # a fast scan
    yield from ((21000 + 400 * n, "203.0.113.9", 22) for n in range(15))  # password guessing
    for start in (11000, 41000):  # a slow scan, twice
        yield from ((start + 1000 * n, "198.51.100.23", 8000 + n) for n in range(8))


def main() -> None:
    """Writes the capture beside this file."""
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for client_port, (offset, client, port) in enumerate(sorted(attempts()), start=40000):
        reply = ACK | (SYN if port in OPEN_PORTS else RST)
        for data in (frame(client, client_port, SERVER, port, SYN), frame(SERVER, port, client, client_port, reply)):
            seconds, millis = divmod(START_MS + offset, 1000)
            capture += struct.pack("<IIII", seconds, 1000 * millis, len(data), len(data)) + data
    Path(__file__).with_name("capture.pcap").write_bytes(capture)


if __name__ == "__main__":
    main()
