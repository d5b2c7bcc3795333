"""A page of results in Markdown: tables, plots, targets met or missed, and the runs that failed."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench import Failure
from bench.plot import Bars, draw


def seconds(value: float) -> str:
    """A time in seconds, to the millisecond."""
    return f"{value:.3f}"


def ratio(value: float) -> str:
    """A ratio, as so many times."""
    return f"{value:.2f}x"


class Report:
    """Collects one section's results, and writes them as NAME.md with its plots beside it."""

    def __init__(self, folder: Path, name: str, title: str) -> None:
        self._path = folder / f"{name}.md"
        self._blocks = [f"# {title}"]
        self._targets: list[list[str]] = []
        self.failures: list[str] = []

    def text(self, text: str) -> None:
        """Adds a paragraph or a heading."""
        self._blocks.append(text)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Adds a table whose first column names each row."""
        rule = ["---", *["---:"] * (len(header) - 1)]
        self._blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]))

    def plot(self, name: str, label: str, bars: Bars) -> None:
        """Adds a bar chart, if there is anything to show."""
        if bars:
            path = self._path.with_name(f"{self._path.stem}-{name}.svg")
            draw(path, label, bars)
            self._blocks.append(f"![{label}]({path.name})")

    def at_least(self, what: str, measured: float, target: float, unit: str = "x") -> None:
        """Records a target that a figure must reach."""
        self._target(what, f"at least {target:,.4g}{unit}", f"{measured:.2f}{unit}", measured >= target)

    def at_most(self, what: str, measured: float, target: float, unit: str = "x") -> None:
        """Records a target that a figure must stay within."""
        self._target(what, f"at most {target:,.4g}{unit}", f"{measured:.2f}{unit}", measured <= target)

    def _target(self, what: str, target: str, measured: str, met: bool) -> None:
        self._targets.append([what, target, measured, "met" if met else "**missed**"])

    @contextmanager
    def attempt(self, what: str, *, announced: bool = True) -> Iterator[None]:
        """Runs a measurement. If it fails, the page says so in place of its figures, and the rest go on."""
        if announced:
            print(f"{self._path.stem}: {what}", file=sys.stderr)
        try:
            yield
        except Failure as failure:
            print(f"FAILED: {what}: {failure}", file=sys.stderr)
            self.failures.append(f"- {what}: {str(failure).splitlines()[0]}")

    def write(self, conditions: str) -> str:
        """Ends the page with the conditions of the run, writes it, and returns its text."""
        if self._targets:
            self.text("## Targets")
            self.table(["What", "Target", "Measured", "Result"], self._targets)
        if self.failures:
            self._blocks += ["## Failed runs", "These are in no table, mean or target.", "\n".join(self.failures)]
        page = "\n\n".join([*self._blocks, "## Conditions", conditions]) + "\n"
        self._path.write_text(page)
        return page
