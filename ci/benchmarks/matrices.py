"""The tables of what Jacobians and Hessians cost, dense and sparse."""

import re
import shlex
from functools import partial
from pathlib import Path

from .kernels import Programs, build_all, measure
from .table import Column, Table, ratio
from .timings import GENERATED, failure_of
from .toolchain import COMPILER, FIXTURES, FLAGS, Command

DENSE, SPARSE = (
    {source.stem: source for source in sorted((FIXTURES / folder).glob("*.cpp"))}
    for folder in ("jacobians", "sparse_matrices")
)
SOURCES = DENSE | SPARSE
# A sparse kernel's variables are in proportion to its scale.
GROWTH = 10


def flags_of(source: Path) -> list[str]:
    own = shlex.split(" ".join(re.findall(r"^// flags:(.*)", source.read_text(), re.MULTILINE)))
    return [*FLAGS, f"-I{FIXTURES}", *own]


def build_command(tool: str, kernel: str, program: Path) -> Command:
    source = SOURCES[kernel]
    return [tool, "build", source, "--out", f"{program}-generated", "-o", program, "--", *flags_of(source)]


def time_columns(baseline: str) -> list[Column]:
    return [Column("original ms", 3), Column(f"{baseline} ms", 3), Column("generated ms", 3)]


def times(fields: dict[str, int]) -> list[float]:
    """The values of `time_columns`, and the ratio to the baseline."""
    milliseconds = [fields[time] / 1e6 for time in ("primal_ns", "hand_ns", "tool_ns")]
    return [*milliseconds, fields["tool_ns"] / fields["hand_ns"]]


def dense(kernels: list[str], programs: Programs, scale: float) -> Table:
    table = Table("dense", [*time_columns("Jets"), ratio("generated/Jets")])
    for kernel in kernels:
        if fields := measure(programs[kernel], scale):
            table.add(kernel, times(fields))
        else:
            table.add_failure(kernel, failure_of(programs[kernel]))
    table.print_means()
    return table


def sparse(kernels: list[str], programs: Programs, scale: float) -> Table:
    costs = [GENERATED, Column("peak MiB", 1), Column("pattern ms")]
    growths = [ratio("time growth"), ratio("pattern growth"), ratio("memory growth")]
    table = Table("sparse", [*time_columns("hand"), *costs, *growths])
    for kernel in kernels:
        small = measure(programs[kernel], scale)
        large = small and measure(programs[kernel], GROWTH * scale)
        if not small or not large:
            table.add_failure(kernel, failure_of(programs[kernel]))
            continue
        growth = [large[field] / small[field] for field in ("tool_ns", "pattern_ns", "peak_kb")]
        table.add(kernel, [*times(small), small["peak_kb"] / 1024, small["pattern_ns"] / 1e6, *growth])
    table.print_means()
    print(f"Growth is the figure at {GROWTH} times the variables over this one, so {GROWTH} is linear.")
    return table


def report(tool: str, names: list[str], scale: float, folder: Path) -> bool:
    """Returns whether every kernel built and was right."""
    programs = build_all(names, folder / "gradsmith", partial(build_command, tool))
    print(f"{COMPILER} {' '.join(FLAGS)}, scale {scale:g}")
    tables = [
        time(members, programs, scale)
        for time, group in [(dense, DENSE), (sparse, SPARSE)]
        if (members := [name for name in names if name in group])
    ]
    return all(table.is_complete for table in tables)
