"""The tables of what derivatives cost when they run."""

from .kernels import Programs, measure
from .table import Column, Table, ratio

GENERATED = ratio("generated/hand")
TAPED = ratio("Adept/hand")
GRADIENT_COLUMNS = [
    Column("original ms", 3),
    Column("hand ms", 3),
    Column("generated ms", 3),
    GENERATED,
    Column("hand MiB", 1),
    Column("generated MiB", 1),
    ratio("memory ratio"),
]
TAPING_COLUMNS = [TAPED, ratio("Adept memory")]


def failure_of(program: object) -> str:
    return "did not build" if program is None else "wrong or crashed"


def gradients(title: str, kernels: list[str], programs: Programs, scale: float, taped: Programs) -> Table:
    """`taped` is empty if the taping library does not take part."""
    table = Table(title, GRADIENT_COLUMNS + (TAPING_COLUMNS if taped else []))
    for kernel in kernels:
        ours = measure(programs[kernel], scale)
        hand = ours and measure(programs[kernel], scale, BENCH_HAND_PEAK="1")
        if not ours or not hand:
            table.add_failure(kernel, failure_of(programs[kernel]))
            continue
        row = [ours[time] / 1e6 for time in ("primal_ns", "hand_ns", "tool_ns")]
        row += [ours["tool_ns"] / ours["hand_ns"], hand["peak_kb"] / 1024, ours["peak_kb"] / 1024]
        row += [ours["peak_kb"] / hand["peak_kb"]]
        if not taped:
            table.add(kernel, row)
        elif theirs := measure(taped[kernel], scale):
            table.add(
                kernel, [*row, theirs["tool_ns"] / theirs["hand_ns"], theirs["peak_kb"] / hand["peak_kb"]]
            )
        else:
            table.add_failure(kernel, f"with Adept: {failure_of(taped[kernel])}")
    table.print_means()
    return table


def products(title: str, kernels: list[str], programs: Programs, scale: float) -> Table:
    """One forward direction and one Hessian-vector product."""
    table = Table(title, [ratio("forward/original"), ratio("product/gradient")])
    for kernel in kernels:
        if ns := measure(programs[kernel], scale):
            table.add(kernel, [ns["forward_ns"] / ns["primal_ns"], ns["product_ns"] / ns["gradient_ns"]])
        else:
            table.add_failure(kernel, failure_of(programs[kernel]))
    table.print_means()
    return table


def threads(title: str, kernels: list[str], programs: Programs, scale: float) -> Table:
    """A gain is the time on one thread over that on two."""
    times = [Column("original ms", 3), Column("gradient ms", 3)]
    table = Table(title, [*times, ratio("original's gain"), ratio("gradient's gain"), ratio("share")])
    for kernel in kernels:
        if ns := measure(programs[kernel], scale):
            original, gradient = (ns[f"{whose}_1_ns"] / ns[f"{whose}_2_ns"] for whose in ("primal", "tool"))
            alone = [ns["primal_1_ns"] / 1e6, ns["tool_1_ns"] / 1e6]
            table.add(kernel, [*alone, original, gradient, gradient / original])
        else:
            table.add_failure(kernel, failure_of(programs[kernel]))
    table.print_means()
    return table
