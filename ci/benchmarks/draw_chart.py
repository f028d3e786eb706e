#!/usr/bin/env python3
"""Saves a chart of what chart.py sends to the file that is named. Equal figures give equal bytes."""
# mypy: disable-error-code="import"

import json
import sys
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# For each contender, the ratio of each row.
Group = dict[str, dict[str, float]]

STYLES = {"gradsmith": ("#0b62a4", "o"), "Adept": ("#c8641b", "s")}
GAP_ROWS = 0.8
SETTINGS = {"svg.hashsalt": "gradsmith", "svg.fonttype": "none", "font.size": 9}


def draw_group(axes: Any, group: Group, top: float) -> None:
    for name, ratios in group.items():
        colour, marker = STYLES[name]
        rows = [top + row for row in range(len(ratios))]
        axes.plot(list(ratios.values()), rows, marker, color=colour, label=name if top == 0 else None)
        for row, ratio in zip(rows, ratios.values()):
            side = -1 if ratio < 1 else 1
            axes.annotate(
                f"{ratio:.{2 if ratio < 10 else 0}f}",
                (ratio, row),
                xytext=(6 * side, 0),
                textcoords="offset points",
                ha="right" if side < 0 else "left",
                va="center_baseline",
                color=colour,
                fontsize=8,
            )


def draw(caption: str, groups: list[Group]) -> Any:
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    labels: dict[float, str] = {}
    top = 0.0
    for group in groups:
        draw_group(axes, group, top)
        labels |= {top + row: name for row, name in enumerate(group["gradsmith"])}
        axes.axhspan(max(labels) - 0.5, max(labels) + 0.5, color="#eeeeee", linewidth=0, zorder=0)
        top = max(labels) + 1 + GAP_ROWS
    figure.set_size_inches(6.4, 1.1 + 0.2 * top)

    ratios = [1, *(ratio for group in groups for series in group.values() for ratio in series.values())]
    low, high = min(ratios) / 1.8, max(ratios) * 1.8
    ticks = [step * 10.0**power for power in range(-2, 5) for step in (1, 2, 5)]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(list(labels), list(labels.values()))
    axes.set(xlim=(low, high), ylim=(max(labels) + 0.7, -0.7))
    axes.set_xlabel(f"time of a gradient over the hand-written one's (lower is faster)\n{caption}")
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color="#dddddd", linewidth=0.6)
    axes.axvline(1, color="#333333", linewidth=1, zorder=1.8, label="hand-written")
    axes.spines[:].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=3, frameon=False)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context(SETTINGS):
        draw(**json.load(sys.stdin)).savefig(sys.argv[1], metadata={"Date": None, "Creator": None})
