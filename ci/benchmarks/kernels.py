"""Finds, builds and runs the kernels."""

import os
import subprocess
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .toolchain import FIXTURES, FLAGS, Command, succeeds

# Each group has its own table and mean. The first is the one that other tools were timed on.
GROUPS = {
    "kernel": FIXTURES,
    "more kernels": FIXTURES / "more",
    "loop nests": FIXTURES / "loops",
    "other fields": FIXTURES / "fields",
    "at first sight": FIXTURES / "unseen",
    "checkpoints": FIXTURES / "long",
}
SOURCES = {source.stem: source for folder in GROUPS.values() for source in sorted(folder.glob("*.cpp"))}
# The other modes run these only if they are named.
GRADIENTS_ONLY = {name for name, source in SOURCES.items() if source.parent not in list(GROUPS.values())[:2]}

# None stands for a kernel that did not build.
Programs = dict[str, Path | None]


def grouped(kernels: Collection[str]) -> dict[str, list[str]]:
    groups = {
        title: [kernel for kernel in kernels if SOURCES[kernel].parent == folder]
        for title, folder in GROUPS.items()
    }
    return {title: members for title, members in groups.items() if members}


def build_command(tool: str, flags: list[str], kernel: str, program: Path) -> Command:
    out = f"{program}-generated"
    return [tool, "build", SOURCES[kernel], "--out", out, "-o", program, "--", *FLAGS, *flags]


def build_all(kernels: list[str], folder: Path, command: Callable[[str, Path], Command]) -> Programs:
    """`command` says how to make a kernel into a program."""
    folder.mkdir()

    def build(kernel: str) -> Path | None:
        return folder / kernel if succeeds(command(kernel, folder / kernel)) else None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(kernels, pool.map(build, kernels)))


def measure(program: Path | None, scale: float, **environment: str) -> dict[str, int] | None:
    """The fields of the line that a kernel prints, unless it did not build, was wrong or crashed."""
    if program is None:
        return None
    done = subprocess.run(
        [program, str(scale)], env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True
    )
    if done.returncode != 0:
        return None
    fields = (field.split("=") for field in done.stdout.split()[1:])
    return {name: int(value) for name, value in fields}
