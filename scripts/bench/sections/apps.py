"""The rules of `fanout` as 10,000 filtered imports of 1,000 exports, and rounds of deploying and removing an app."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.compare import require_equal
from bench.data import RULES
from bench.process import Sample, best, whole_process
from bench.report import Report, seconds
from bench.runner import Runner

CHANGES = 20_000
ROUNDS = 1_000

PASSING_APP = """
def variable size = 1000000;
@import(subscription='kind == "ticks"') def stream Feed;
def stream Out;
from Feed partition by id window.length($size) insert into Out;
"""


def imports(runner: Runner, report: Report) -> None:
    """Compares imports with pumps. Both read a log of the same ticks, and must write the same rows."""
    ticks, ten_ticks = runner.data.ticks(), runner.data.resized(10).ticks()
    job = runner.data.fanout(RULES, ticks)
    rules = list(_rows(job.inputs[1]))
    apps = _write_apps(runner.scratch, rules)
    rows, whole = [], {}
    for name, programs, stream in (("pumps", [job.program], "ticks"), ("imports", apps, None)):
        load = _replay(runner, programs, _tick_lines(ten_ticks, stream), name)
        whole[name] = _replay(runner, programs, _tick_lines(ticks, stream), name)
        times = (load.seconds, whole[name].seconds - load.seconds, whole[name].seconds)
        rows.append([name.capitalize(), *map(seconds, times), f"{whole[name].megabytes:.0f}"])
    matches = require_equal("fanout", runner.output("pumps"), runner.output("imports"))
    report.text(f"Seconds, for {matches:,} matches. Loading is a whole run on ten ticks.")
    report.table(["Rules as", "Loading", "Running", "Whole", "Peak MB"], rows)
    report.at_most("Imports over pumps", whole["imports"].seconds / whole["pumps"].seconds, 2)
    for count in (RULES // 10, RULES):
        each = _change(runner, rules[:count])
        report.at_most(f"Changing one of {count:,} subscriptions, mean of {CHANGES:,}", each * 1000, 1, " ms")


def deployments(runner: Runner, report: Report) -> None:
    """Deploys an app, fills its windows and removes it, again and again."""
    source = runner.scratch / "source.wisdomql"
    source.write_text("@export(kind='ticks') def stream Ticks;")
    samples = {count: _replay(runner, [source], _rounds(count), None) for count in (ROUNDS // 10, ROUNDS, ROUNDS * 10)}
    rows = [[f"{count:,}", seconds(it.seconds), f"{it.megabytes:.0f}"] for count, it in samples.items()]
    report.table(["Rounds", "Seconds", "Peak MB"], rows)
    growth = samples[ROUNDS * 10].megabytes / samples[ROUNDS].megabytes
    report.at_most(f"Memory for {ROUNDS * 10:,} rounds over {ROUNDS:,}", growth, 1.2)


def _rounds(count: int) -> Iterator[object]:
    """Every log has as many events as the longest needs, so that all are read equally far ahead."""
    for index in range(ROUNDS * 10):
        is_round = index % (ROUNDS * 10 // count) == 0
        yield from [{"deploy": PASSING_APP, "app": f"app{index}"}] if is_round else []
        yield from ({"stream": "Ticks", "event": {"id": number}} for number in range(100))
        yield from [{"undeploy": f"app{index}"}] if is_round else []


def _change(runner: Runner, rules: list[dict[str, str]]) -> float:
    """The seconds for one change to a subscription that no import has had, with an event after each change."""
    apps = _write_apps(runner.scratch, rules)
    tick = {"stream": rules[0]["symbol"], "event": {"price": 0}}

    def lines() -> Iterator[object]:
        for index in range(CHANGES):
            subscription = f'symbol == "{rules[index * 7 % len(rules)]["symbol"]}" || number == {index}'
            yield from ({"import": f"Rule{index % len(rules)}", "subscription": subscription}, tick)

    return (_replay(runner, apps, lines(), None).seconds - _replay(runner, apps, [tick], None).seconds) / CHANGES


def _write_apps(folder: Path, rules: list[dict[str, str]]) -> list[Path]:
    exports, importers = folder / "market.wisdomql", folder / "rules.wisdomql"
    symbols = sorted({rule["symbol"] for rule in rules})
    exports.write_text("".join(f"@export(symbol='{symbol}') def stream {symbol};\n" for symbol in symbols))
    importer = (
        """@import(subscription='symbol == "{symbol}"', filter='price > {cutoff}') def stream Rule{rule};\n"""
        "from Rule{rule} map {rule} as rule_id select rule_id, ts, price insert into alerts;\n"
    )
    importers.write_text("def stream alerts;\n" + "".join(importer.format(**rule) for rule in rules))
    return [exports, importers]


def _rows(table: Path) -> Iterator[dict[str, str]]:
    with table.open() as file:
        yield from csv.DictReader(file)


def _tick_lines(ticks: Path, stream: str | None) -> Iterator[object]:
    """Each tick as an event of one stream, or else of the stream of its symbol."""
    for tick in _rows(ticks):
        event = {"ts": int(tick["ts"]), "symbol": tick["symbol"], "price": float(tick["price"])}
        yield {"stream": stream or tick["symbol"], "event": event}


def _replay(runner: Runner, programs: list[Path], lines: Iterable[object], output: str | None) -> Sample:
    log = runner.scratch / "log.jsonl"
    with log.open("w") as file:
        file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    alerts = ["--output", f"alerts={runner.output(output)}"] if output else []
    command = [runner.binary, "run", *programs, "--log", log, "--workers", str(runner.workers), *alerts]
    return best(whole_process([str(part) for part in command]) for _ in range(runner.repeats))
