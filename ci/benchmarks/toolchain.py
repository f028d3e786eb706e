"""The compiler, the tool, and running them."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
FIXTURES = ROOT / "fixtures" / "bench"
FLAGS = ["-std=c++17", "-O3", "-march=native", "-fno-math-errno"]
COMPILER = os.environ.get("CXX", "g++")

Command = Sequence[str | Path]


class Missing(Exception):
    """Something must be installed first."""


def find_tool(release: bool) -> str:
    if ready := os.environ.get("GRADSMITH"):
        return ready
    subprocess.run([ROOT / "ci" / "setup"], check=True)
    subprocess.run(["cargo", "build", "-p", "gradsmith", *["--release"] * release], cwd=ROOT, check=True)
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    return str(target / ("release" if release else "debug") / "gradsmith")


def compiler(*arguments: str | Path) -> Command:
    return [*shlex.split(COMPILER), *arguments]


def succeeds(command: Command) -> bool:
    """Shows the command's output only if it fails."""
    done = subprocess.run(
        command,
        env={**os.environ, "CXX": COMPILER},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != 0:
        print(done.stdout, end="", file=sys.stderr)
    return done.returncode == 0
