"""What generating and compiling a derivative cost, in CPU time, and how that grows with the input."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import kernels, large_sources
from .table import Column, Table, ratio
from .toolchain import COMPILER, FIXTURES, FLAGS, Command, compiler

LARGE_FLAGS = ["-std=c++17", "-O2"]
# For each process, so that a blow-up ends as a row of the table.
LIMIT_SECONDS = 300
LIMIT_BYTES = 6 << 30
# Growth in proportion, with room for noise and for longer names.
GROWTH_GOAL = 1.5
COMPILE_GOAL = 10
BUILD_GOAL = 2.9

TIME_GROWTH, SIZE_GROWTH = ratio("time growth"), ratio("size growth")
COMPILE_RATIO, BUILD_RATIO = ratio("unit/original"), ratio("build/plain")


@dataclass
class Family:
    """Sources of one shape, by a size to which their text is in proportion."""

    unit: str
    write: Callable[[int], str]
    sizes: list[int]
    # A small original compiles faster than the headers that its unit includes.
    has_compile_goal: bool


def straight_line(write: Callable[[int, int], str], statements: int) -> str:
    return write(statements, statements * 3 // 40)


FAMILIES = {
    "array": Family(
        "statements", partial(straight_line, large_sources.straight_line_of_array), [2000, 20000], True
    ),
    "scalars": Family(
        "statements", partial(straight_line, large_sources.straight_line_of_scalars), [2000, 20000], True
    ),
    "calls": Family("levels", large_sources.call_tree, [5, 25, 50], False),
}


class StepFailed(Exception):
    pass


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def set_limits() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (LIMIT_SECONDS, LIMIT_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT_BYTES, LIMIT_BYTES))


def cpu_seconds(step: str, command: Command) -> float:
    before = children_seconds()
    done = subprocess.run(
        command,
        env={**os.environ, "CXX": COMPILER},
        preexec_fn=set_limits,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    seconds = children_seconds() - before
    if done.returncode != 0:
        print(done.stdout[:2000], end="", file=sys.stderr)
        raise StepFailed(f"{step} failed after {seconds:.1f} s")
    return seconds


def compile_seconds(step: str, source: Path, *flags: str | Path) -> float:
    return cpu_seconds(step, compiler(*LARGE_FLAGS, *flags, "-c", source, "-o", source.with_suffix(".o")))


def report_family(tool: str, name: str, folder: Path, checker: Path) -> list[str]:
    """Prints a table, and returns the goals that it misses."""
    family = FAMILIES[name]
    columns = [Column("generate s"), Column("unit KiB", 0), TIME_GROWTH, SIZE_GROWTH]
    table = Table(name, [*columns, Column("original s"), Column("  unit s"), COMPILE_RATIO])
    previous: tuple[float, float] | None = None
    for size in family.sizes:
        row, source, out = (
            f"{size} {family.unit}",
            folder / f"{name}{size}.cpp",
            folder / f"{name}{size}-generated",
        )
        source.write_text(family.write(size))
        try:
            seconds = cpu_seconds("generating", [tool, "generate", source, "--out", out, "--", *LARGE_FLAGS])
            [unit] = out.rglob("*.grad.cpp")
            unit_bytes = unit.stat().st_size
            original = compile_seconds("compiling the original", source, "-DBENCH_NO_TOOL")
            derived = compile_seconds(
                f"generated in {seconds:.1f} s, but compiling", unit, "-I", out / "include"
            )
            cpu_seconds("linking", compiler(unit.with_suffix(".o"), checker, "-o", out / "check"))
            cpu_seconds("checking the gradient", [out / "check"])
        except StepFailed as failure:
            table.add_failure(row, str(failure))
            continue
        rates = (seconds / size, unit_bytes / size)
        growth = [rate / before for rate, before in zip(rates, previous or rates)]
        previous = rates
        table.add(row, [seconds, unit_bytes / 1024, *growth, original, derived, derived / original])
    goals = [(TIME_GROWTH, GROWTH_GOAL), (SIZE_GROWTH, GROWTH_GOAL)]
    return misses(name, table, goals + [(COMPILE_RATIO, COMPILE_GOAL)] * family.has_compile_goal)


def report_builds(tool: str, title: str, names: list[str], folder: Path) -> list[str]:
    """As `report_family`, for `gradsmith build` of kernels."""
    table = Table(title, [Column("plain s"), Column("build s"), BUILD_RATIO])
    for kernel in names:
        plainly = compiler(
            *FLAGS, "-DBENCH_NO_TOOL", kernels.SOURCES[kernel], "-o", folder / f"{kernel}-plain"
        )
        try:
            plain = cpu_seconds("compiling", plainly)
            built = cpu_seconds("building", kernels.build_command(tool, [], kernel, folder / kernel))
            table.add(kernel, [plain, built, built / plain])
        except StepFailed as failure:
            table.add_failure(kernel, str(failure))
    table.print_means()
    return misses(title, table, [(BUILD_RATIO, BUILD_GOAL)])


def misses(title: str, table: Table, goals: list[tuple[Column, float]]) -> list[str]:
    found = [] if table.is_complete else [f"{title}: a step failed"]
    for column, goal in goals:
        if over := [row for row, value in table.column(column).items() if value > goal]:
            found.append(f"{title}: {column.title} is above {goal:g} for {', '.join(over)}")
    return found


def report(tool: str, names: list[str], folder: Path) -> bool:
    """Returns whether every goal is met. `names` are of families and kernels."""
    missed = []
    if families := [name for name in names if name in FAMILIES]:
        print(f"{COMPILER} {' '.join(LARGE_FLAGS)}. Growth is per statement or level, over the row above.")
        checker = folder / "check.o"
        subprocess.run(
            compiler(*LARGE_FLAGS, "-c", FIXTURES / "scaling" / "check.cpp", "-o", checker), check=True
        )
        for name in families:
            missed += report_family(tool, name, folder, checker)
        print()
    if groups := kernels.grouped([name for name in names if name not in FAMILIES]):
        print(f"{COMPILER} {' '.join(FLAGS)}")
        for title, members in groups.items():
            missed += report_builds(tool, title, members, folder)
        print()
    print("\n".join(f"missed: {miss}" for miss in missed) or "Every goal is met.")
    return not missed
