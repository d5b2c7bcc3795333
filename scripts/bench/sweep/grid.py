"""Tables of costs, in which whatever is ten times slower than its neighbours is marked and explained."""

import re
from collections.abc import Callable, Sequence
from statistics import median

from bench.report import Report
from bench.sweep.files import Cost
from bench.sweep.reasons import REASONS

FAR_SLOWER = 10


class Grid:
    """The costs of a family. A cell's neighbours are its column's median and its row's `standard` cell."""

    def __init__(self, family: str, report: Report) -> None:
        self._family, self._report = family, report
        self._rows: dict[str, dict[str, Cost]] = {}

    def measure(self, row: str, column: str, run: Callable[[], Cost | None]) -> None:
        """Fills a cell, unless the run fails or does not apply."""
        with self._report.attempt(f"{self._family}: {row}, {column}", announced=False):
            if cost := run():
                self.put(row, column, cost)

    def put(self, row: str, column: str, cost: Cost) -> None:
        """Fills a cell."""
        self._rows.setdefault(row, {})[column] = cost

    def write(self, columns: Sequence[str]) -> list[str]:
        """Adds a table of some columns, and under it the reasons for its marks. Returns the marks that have none."""
        columns = [column for column in columns if any(column in cells for cells in self._rows.values())]
        reasons: dict[str, int] = {}
        rows, unexplained = [], []
        for row, cells in self._rows.items():
            texts = dict.fromkeys(columns, "")
            for column in filter(cells.__contains__, columns):
                texts[column] = f"{cells[column].nanoseconds:,.0f} ({cells[column].megabytes:.0f})"
                if self._is_slow(cells, column, "standard" in columns):
                    place = f"{self._family}: {row}, {column}"
                    reason = next((text for cell, text in REASONS.items() if re.fullmatch(cell, place)), None)
                    unexplained += [] if reason else [place]
                    number = reasons.setdefault(reason, len(reasons) + 1) if reason else "?"
                    texts[column] = f"**{texts[column]}** [{number}]"
            rows.append([row, *texts.values()])
        self._report.table(["", *columns], rows)
        if reasons:
            self._report.text("\n".join(f"{number}. {reason}" for reason, number in reasons.items()))
        return unexplained

    def _is_slow(self, cells: dict[str, Cost], column: str, beside_standard: bool) -> bool:
        neighbours = [median(row[column].nanoseconds for row in self._rows.values() if column in row)]
        neighbours += [cells["standard"].nanoseconds] if beside_standard and "standard" in cells else []
        return cells[column].nanoseconds >= FAR_SLOWER * min(neighbours)
