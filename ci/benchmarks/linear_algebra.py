"""The table of what gradients through Eigen, BLAS and LAPACK cost, beside matrix calculus by hand."""

from pathlib import Path

from .generation import cpu_seconds
from .kernels import measure
from .matrices import flags_of, time_columns, times
from .table import Column, Table, ratio
from .timings import GENERATED, failure_of
from .toolchain import COMPILER, FIXTURES, FLAGS, compiler

SOURCES = {source.stem: source for source in sorted((FIXTURES / "matrices").glob("*.cpp"))}


def build_ratio(tool: str, source: Path, program: Path) -> float:
    """Builds the program. A plain compile has the hand-written gradient alone."""
    flags = flags_of(source)
    plain = cpu_seconds("compiling", compiler(source, "-DBENCH_NO_TOOL", "-o", f"{program}-plain", *flags))
    build = [tool, "build", str(source), "--out", f"{program}-generated", "-o", str(program), "--", *flags]
    return cpu_seconds("building", build) / plain


def report(tool: str, names: list[str], scale: float, folder: Path) -> bool:
    """Returns whether every kernel was right."""
    print(f"{COMPILER} {' '.join(FLAGS)}, scale {scale:g}")
    costs = [GENERATED, Column("peak MiB", 1), ratio("peak/hand"), ratio("build/plain")]
    table = Table("linear algebra", [*time_columns("hand"), *costs])
    for kernel in names:
        program = folder / kernel
        build = build_ratio(tool, SOURCES[kernel], program)
        fields = measure(program, scale, OPENBLAS_NUM_THREADS="1")
        hand = measure(program, scale, OPENBLAS_NUM_THREADS="1", BENCH_HAND_PEAK="1")
        if not fields or not hand:
            table.add_failure(kernel, failure_of(program))
            continue
        peak = fields["peak_kb"]
        table.add(kernel, [*times(fields), peak / 1024, peak / hand["peak_kb"], build])
    table.print_means()
    return table.is_complete
