"""Draws grouped bars as SVG."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

# For each group, the value of each series that it has.
Bars = Mapping[str, Mapping[str, float]]

# Text stays text, and the same figures give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "weir"}


def draw(path: Path, label: str, bars: Bars) -> None:
    """Writes a chart with a row of horizontal bars for each group."""
    series = list(dict.fromkeys(name for values in bars.values() for name in values))
    height = 0.8 / len(series)
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(bars) * (len(series) + 1)), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(series):
        present = {row: values[name] for row, values in enumerate(bars.values()) if name in values}
        offset = (index + 0.5) * height - 0.4
        drawn = axes.barh([row + offset for row in present], list(present.values()), height, label=name)
        axes.bar_label(drawn, fmt="{:,.1f}", padding=3, fontsize=8)
    axes.set_yticks(range(len(bars)), list(bars))
    axes.invert_yaxis()
    axes.set_xlabel(label)
    axes.margins(x=0.1, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    with rc_context(STYLE):
        figure.savefig(path, metadata={"Date": None})
