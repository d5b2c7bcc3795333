"""Writes and reads whole ticks in each file format, and sends ticks to each sink."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench import ROOT, Failure
from bench.data import Data
from bench.engines.served import serving
from bench.process import TIME_LIMIT_SECONDS, Sample, whole_process
from bench.runner import Runner
from bench.sweep import files
from bench.sweep.files import Cost
from bench.sweep.interfaces import Interfaces, call

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "csv.gz", "csv.zst", "jsonl.gz", "jsonl.zst")
SHAPES = ("standard", "wide", "nested", "shuffled-keys", "long-strings", "mixed-types")
# The options of the sinks whose brokers `.ci/with-brokers` has started.
BROKERS = {
    kind: f"{key}='{os.environ[variable]}', topic='sweep'"
    for kind, key, variable in (("kafka", "bootstrap", "TEST_KAFKA"), ("mqtt", "broker", "TEST_MQTT"))
    if variable in os.environ
}
SINKS = ("file.csv", "file.jsonl", "file.text", "http", *BROKERS)

PCAP_HEADER = 24
# The HTTP sink makes a request for each row, so it gets one tick in a hundred.
HTTP_SHARE = 100


def _copy(runner: Runner, source: Path, target: Path, clauses: str = "", *flags: str) -> Sample:
    program = runner.scratch / "copy.wisdomql"
    program.write_text(f"def stream In; def stream Out; from In {clauses} insert into Out;")
    ends = [f"--input=In={source}", f"--output=Out={target}"]
    return whole_process([runner.binary, "run", program, f"--workers={runner.workers}", *ends, *flags])


def round_trip(runner: Runner, data: Data, extension: str, shape: str) -> tuple[Cost, Cost]:
    """The costs of writing a format from JSON Lines, and of reading some of it back, which must be unchanged."""
    ticks, stored = data.ticks("jsonl", shape), runner.scratch / f"stored.{extension}"
    writing = _copy(runner, ticks, stored)
    some, results = "filter volume <= 10 select ts, symbol, price", []
    for source in (ticks, stored):
        reading = _copy(runner, source, files.output(runner), some)
        results.append([json.loads(line) for line in files.output(runner).read_text().splitlines()])
    stored.unlink()
    if results[0] != results[1]:
        raise Failure("the ticks came back changed")
    return Cost.of(writing, data.rows), Cost.of(reading, data.rows)


def lines(runner: Runner, data: Data, shape: str) -> tuple[Cost, Cost]:
    """Like `round_trip`, for plain lines."""
    ticks, stored, flag = data.ticks("jsonl", shape), runner.scratch / "stored.txt", "--format=In=lines"
    writing = _copy(runner, ticks, stored, "", flag, "--format=Out=lines")
    if stored.read_bytes() != ticks.read_bytes():
        raise Failure("the lines came back changed")
    reading = _copy(runner, stored, files.output(runner), "filter contains(line, 'S0001')", flag)
    return Cost.of(writing, data.rows), Cost.of(reading, data.rows)


def packets(runner: Runner, data: Data) -> Cost:
    """Reads the example's capture, repeated until it has about as many packets as there are ticks."""
    example, capture = ROOT / "examples" / "intrusion" / "capture.pcap", runner.scratch / "capture.pcap"
    _copy(runner, example, files.output(runner))
    count, content = len(files.output(runner).read_text().splitlines()), example.read_bytes()
    copies = max(data.rows // count, 1)
    capture.write_bytes(content[:PCAP_HEADER] + content[PCAP_HEADER:] * copies)
    return Cost.of(_copy(runner, capture, files.output(runner), "filter dst_port == 1000"), count * copies)


def sink(runner: Runner, interfaces: Interfaces, kind: str) -> Cost:
    """The cost for each row from posting the first tick until a server's sink has delivered the last."""
    program, path = runner.scratch / "sweep.wisdomql", runner.scratch / f"sink-{kind}"
    with _receiver() as endpoint:
        target = {"http": f"endpoint='{endpoint}'", **BROKERS}.get(kind, f"path='{path}'")
        share = HTTP_SHARE if kind == "http" else 1
        query = f"from Ticks filter ts % {share} == 0 insert into Out;"
        program.write_text(f"def stream Ticks; @sink(type='{kind}', {target}) def stream Out; {query}")
        with serving(runner, program) as server:
            start, rows = time.perf_counter(), -(-interfaces.rows // share)
            interfaces.post(server)
            while json.loads(call(server, "GET", "/v1/apps/sweep"))["connectors"][0]["rows"] < rows:
                if time.perf_counter() - start > TIME_LIMIT_SECONDS:
                    raise Failure("the sink did not deliver all its rows")
                time.sleep(0.005)
            return Cost.of(Sample(time.perf_counter() - start, server.megabytes()), rows)


class _Accepting(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")


@contextmanager
def _receiver() -> Iterator[str]:
    """The URL of a server on loopback that accepts every post."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Accepting) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
