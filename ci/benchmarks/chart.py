"""Draws the gradients' times. matplotlib runs in a child process, since another Python may own it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from .table import Table
from .timings import GENERATED, TAPED
from .toolchain import Missing

SERIES = {"gradsmith": GENERATED, "Adept": TAPED}


def find_python() -> str:
    for python in filter(shutil.which, [sys.executable, "/usr/bin/python3"]):
        if subprocess.run([python, "-c", "import matplotlib"], capture_output=True).returncode == 0:
            return python
    raise Missing("--chart needs matplotlib: apt-get install python3-matplotlib, or pip install matplotlib")


def with_mean(ratios: dict[str, float]) -> dict[str, float]:
    return {**ratios, "geometric mean": geometric_mean(ratios.values())}


def draw(python: str, tables: list[Table], caption: str, path: Path) -> None:
    groups = [
        {name: with_mean(table.column(column)) for name, column in SERIES.items() if column in table.columns}
        for table in tables
    ]
    figures = json.dumps({"caption": caption, "groups": groups})
    script = Path(__file__).with_name("draw_chart.py")
    subprocess.run([python, script, path.absolute()], input=figures, text=True, check=True)
