"""`weir whatif` with a hundred candidates, beside one `weir run` of the same program."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from bench import Failure
from bench.process import Command, best, output_of, whole_process
from bench.report import Report, ratio, seconds
from bench.runner import Runner

MOST_COST = 3


@dataclass(frozen=True)
class Case:
    """A program, its input flags, and a hundred values of one of its variables."""

    name: str
    program: Path
    inputs: Command
    vary: str
    has_target: bool = True


def _cases(runner: Runner) -> list[Case]:
    threshold, window = runner.data.job("threshold"), runner.data.job("window")
    ticks = ["--time", "ts", "--workers", str(runner.workers), "--input", f"Ticks={threshold.ticks}"]
    tenth = [*ticks[:-1], f"Ticks={runner.data.resized(runner.data.rows // 10).ticks()}"]
    changes = ["--input", f"Changes={threshold.table}"]
    variable_length = runner.scratch / "length.wisdomql"
    text = window.program.read_text().replace("time.minutes(1)", "$length")
    variable_length.write_text(f"def variable length = 60000;\n{text}")
    prices = Case("`threshold`", threshold.program, [*ticks, *changes], "min_price=900..999")
    return [
        prices,
        replace(prices, name="`threshold` without changes", inputs=[*ticks, "--set", "min_price=950"]),
        Case("`window`", window.program, ticks, "least=1..100"),
        Case(
            "`window`, its length, on a tenth of the ticks",
            variable_length,
            tenth,
            "length=10000..109000:1000",
            has_target=False,
        ),
    ]


def _check(runner: Runner, case: Case, candidates: list[str]) -> None:
    """Fails unless the first, middle and last candidates have the counts of separate runs."""

    def rows(values: dict[str, object]) -> Counter[str]:
        sets = [f"--set={name}={value}" for name, value in values.items()]
        return Counter(output_of([runner.binary, "run", case.program, *case.inputs, *sets]).splitlines())

    present = rows({})
    for candidate in (json.loads(candidates[index]) for index in (0, len(candidates) // 2, -1)):
        own = rows(candidate["values"])
        expected = [own.total(), (own - present).total(), (present - own).total()]
        if [candidate[count] for count in ("rows", "gained", "lost")] != expected:
            raise Failure(f"{candidate} differs from a separate run's {expected}")


def _measure(runner: Runner, report: Report, case: Case) -> list[str]:
    arguments: Command = [case.program, *case.inputs]
    single: Command = [runner.binary, "run", *arguments, "--output", f"Out={runner.output('weir')}"]
    many: Command = [runner.binary, "whatif", *arguments, "--vary", case.vary, "--json"]
    candidates = output_of(many).splitlines()
    _check(runner, case, candidates)
    one, hundred = (best(whole_process(command) for _ in range(runner.repeats)) for command in (single, many))
    cost = hundred.seconds / one.seconds
    if case.has_target:
        report.at_most(f"{len(candidates)} candidates of {case.name} over one run", cost, MOST_COST)
    rows = sum(json.loads(candidate)["rows"] for candidate in candidates)
    times = map(seconds, (one.seconds, hundred.seconds))
    return [case.name, f"`{case.vary}`", f"{rows:,}", *times, ratio(cost), f"{hundred.megabytes:.0f}"]


def run(runner: Runner, report: Report) -> None:
    """Measures each case, and checks some of its candidates against separate runs."""
    rows = []
    for case in _cases(runner):
        with report.attempt(case.name):
            rows.append(_measure(runner, report, case))
    report.text(
        "Seconds. The one run writes its rows to a CSV file. In `threshold` the first change replaces every "
        "candidate's value, so it is also measured without changes, against a present value of 950."
    )
    report.table(["Program", "Candidates", "Their rows", "One run", "`whatif`", "Cost", "Peak MB"], rows)
