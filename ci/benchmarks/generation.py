"""What generating and compiling a derivative cost, in CPU time and memory, and how that grows."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import kernels, large_sources, shapes
from .table import Column, Table, ratio
from .toolchain import COMPILER, FIXTURES, FLAGS, Command, compiler

LARGE_FLAGS = ["-std=c++17", "-O2"]
# For each process, so that a blow-up ends as a row of the table.
LIMIT_SECONDS = 300
LIMIT_BYTES = 6 << 30
# Growth in proportion, with room for noise and for longer names.
GROWTH_GOAL = 1.5
COMPILE_GOAL = 10
BUILD_GOAL = 2
# Eight requests that call one large function, over one.
SHARING_GOAL = 1.5
# Single runs differ by a tenth, which is the margin of that goal. So the least of several counts.
SHARING_RUNS = 3

TIME_GROWTH, MEMORY_GROWTH, SIZE_GROWTH = ratio("time growth"), ratio("memory growth"), ratio("size growth")
OVER_ONE = ratio("over one request")
COMPILE_RATIO, BUILD_RATIO = ratio("unit/original"), ratio("build/plain")


@dataclass
class Family:
    """Sources of one shape, by a size to which their text is in proportion."""

    unit: str
    write: Callable[[int], str]
    sizes: list[int]
    # A small original compiles faster than the headers that its unit includes.
    has_compile_goal: bool = False
    # If so, the size is a number of requests whose work is nearly all in one callee.
    has_sharing_goal: bool = False


def straight_line(write: Callable[[int, int], str], statements: int) -> str:
    return write(statements, statements * 3 // 40)


SHAPES = {
    "returns": ("returns", shapes.returns, [100, 1000]),
    "returns-in-loop": ("returns", shapes.returns_in_loop, [100, 1000]),
    "returns-past-objects": ("returns", shapes.returns_past_objects, [100, 1000]),
    "returns-past-throws": ("returns", shapes.returns_past_throws, [50, 500]),
    "throws": ("throws", shapes.throws, [100, 1000]),
    "breaks": ("exits", shapes.breaks, [100, 1000]),
    "gotos": ("jumps", shapes.gotos, [100, 1000]),
    "else-ifs": ("arms", shapes.else_ifs, [100, 1000]),
    "cases": ("cases", shapes.cases, [100, 1000]),
    "ifs": ("branches", shapes.ifs, [100, 1000]),
    "loops": ("loops", shapes.loops, [100, 1000]),
    "callees": ("callees", shapes.callees, [50, 500]),
    "calls-of-one": ("calls", shapes.calls_of_one, [500, 5000]),
    "call-chain": ("levels", shapes.call_chain, [50, 500]),
}

FAMILIES = {
    "array": Family(
        "statements", partial(straight_line, large_sources.straight_line_of_array), [2000, 20000], True
    ),
    "scalars": Family(
        "statements", partial(straight_line, large_sources.straight_line_of_scalars), [2000, 20000], True
    ),
    "calls": Family("levels", large_sources.call_tree, [5, 25, 50]),
    **{
        name: Family(unit, partial(shapes.in_reverse_mode, shape), sizes)
        for name, (unit, shape, sizes) in SHAPES.items()
    },
    **{
        f"{name}-forward": Family(unit, partial(shapes.in_forward_mode, shape), sizes)
        for name, (unit, shape, sizes) in SHAPES.items()
    },
    "requests": Family("requests", partial(shapes.requests, 20), [50, 500]),
    "sharing": Family("requests", partial(shapes.requests, 4000), [1, 8], has_sharing_goal=True),
}


class StepFailed(Exception):
    pass


@dataclass
class Cost:
    """Of a process and those that it starts: the CPU time of all, and the peak memory of the largest."""

    seconds: float
    mebibytes: float


def set_limits() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (LIMIT_SECONDS, LIMIT_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT_BYTES, LIMIT_BYTES))


def cost(step: str, command: Command) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            command, env={**os.environ, "CXX": COMPILER}, preexec_fn=set_limits, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, seconds = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
        if process.returncode != 0:
            output.seek(0)
            print(output.read(2000), end="", file=sys.stderr)
            raise StepFailed(f"{step} failed after {seconds:.1f} s")
    return Cost(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def cpu_seconds(step: str, command: Command) -> float:
    return cost(step, command).seconds


def compile_seconds(step: str, source: Path, *flags: str | Path) -> float:
    return cpu_seconds(step, compiler(*LARGE_FLAGS, *flags, "-c", source, "-o", source.with_suffix(".o")))


def generate(tool: str, source: Path, out: Path, runs: int) -> Cost:
    """The quickest of so many runs, each with no cache."""
    costs = []
    for _ in range(runs):
        shutil.rmtree(out, ignore_errors=True)
        costs.append(cost("generating", [tool, "generate", source, "--out", out, "--", *LARGE_FLAGS]))
    return min(costs, key=lambda own: own.seconds)


def report_family(tool: str, name: str, folder: Path, checker: Path) -> list[str]:
    """Prints a table, and returns the goals that it misses."""
    family = FAMILIES[name]
    growths = [TIME_GROWTH, MEMORY_GROWTH, SIZE_GROWTH]
    columns = [Column("generate s"), Column("peak MiB", 0), Column("unit KiB", 0), *growths]
    columns += [Column("original s"), Column("  unit s"), COMPILE_RATIO]
    table = Table(name, columns + [OVER_ONE] * family.has_sharing_goal)
    previous: list[float] | None = None
    first_seconds: float | None = None
    for size in family.sizes:
        row, source, out = (
            f"{size} {family.unit}",
            folder / f"{name}{size}.cpp",
            folder / f"{name}{size}-generated",
        )
        source.write_text(family.write(size))
        try:
            generating = generate(tool, source, out, SHARING_RUNS if family.has_sharing_goal else 1)
            [unit] = out.rglob("*.grad.cpp")
            unit_bytes = unit.stat().st_size
            original = compile_seconds("compiling the original", source, "-DBENCH_NO_TOOL")
            derived = compile_seconds(
                f"generated in {generating.seconds:.1f} s, but compiling", unit, "-I", out / "include"
            )
            cpu_seconds("linking", compiler(unit.with_suffix(".o"), checker, "-o", out / "check"))
            cpu_seconds("checking the gradient", [out / "check"])
        except StepFailed as failure:
            table.add_failure(row, str(failure))
            continue
        figures = [generating.seconds, generating.mebibytes, unit_bytes / 1024]
        rates = [figure / size for figure in figures]
        growth = [rate / before for rate, before in zip(rates, previous or rates)]
        previous, first_seconds = rates, first_seconds or generating.seconds
        over_one = [generating.seconds / first_seconds] * family.has_sharing_goal
        table.add(row, [*figures, *growth, original, derived, derived / original, *over_one])
    goals = [(growth, GROWTH_GOAL) for growth in growths] + [
        (OVER_ONE, SHARING_GOAL)
    ] * family.has_sharing_goal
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
        print(f"{COMPILER} {' '.join(LARGE_FLAGS)}. Growth is per unit of size, over the row above.")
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
