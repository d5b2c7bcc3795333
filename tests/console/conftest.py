"""A real `weir serve`, and a page in headless Chromium. WEIR and CHROMIUM name other binaries than the usual ones."""

import json
import os
import shutil
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

WEIR = Path(os.environ.get("WEIR", Path(__file__).parents[2] / "target/debug/weir")).resolve()

expect.set_options(timeout=60_000)


@dataclass
class Server:
    url: str
    process: subprocess.Popen[str]

    def call(self, path: str, body: str | None = None) -> str:
        request = urllib.request.Request(self.url + path, None if body is None else body.encode())
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return str(reply.read().decode())

    def log(self, *lines: dict[str, Any]) -> None:
        self.call("/v1/log", "\n".join(map(json.dumps, lines)))

    def send(self, stream: str, *events: dict[str, Any]) -> None:
        self.call(f"/v1/streams/{stream}", json.dumps(events))

    def events(self, stream: str) -> list[dict[str, Any]]:
        return [json.loads(line)["event"] for line in self.call(f"/v1/streams/{stream}").splitlines()]

    def variable(self, name: str) -> Any:
        return json.loads(self.call(f"/v1/variables/{name}"))


Serve = Callable[..., Server]


@pytest.fixture
def serve(tmp_path: Path) -> Iterator[Serve]:
    """Starts a server with some flags, in a folder of its own."""
    started: list[subprocess.Popen[str]] = []

    def start(*flags: str) -> Server:
        command = [str(WEIR), "serve", "--listen=127.0.0.1:0", "--pg-listen=127.0.0.1:0", "--workers=2", *flags]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WEIR_")}
        process = subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True)
        started.append(process)
        assert process.stderr
        lines = (json.loads(line) for line in process.stderr)
        return Server(next(line["url"] for line in lines if line["message"] == "listening"), process)

    yield start
    for process in started:
        process.terminate()
        process.communicate(timeout=60)


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A page that must throw nothing, break no rule of its policy, and fetch nothing from elsewhere."""
    opened = browser.new_page(viewport={"width": 1280, "height": 900})
    opened.set_default_timeout(60_000)
    faults: list[str] = []

    def hear(message: ConsoleMessage) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    opened.on("console", hear)
    opened.on("pageerror", lambda error: faults.append(error.stack or error.message))
    opened.on("request", lambda it: None if it.url.startswith("http://127.0.0.1:") else faults.append(it.url))
    yield opened
    opened.close()
    assert faults == []
