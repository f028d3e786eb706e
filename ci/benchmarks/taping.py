"""Builds the kernels with Adept, an operator-overloading library that records a tape at run time.

The kernels say `double`, so each is compiled twice into one program: as it is, and, up to the end of `loss`,
with Adept's active type. Constants and the data that `loss` takes after x stay passive, as in a careful port.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from .kernels import SOURCES
from .toolchain import FIXTURES, FLAGS, Command, Missing, compiler

PACKAGE = "adept=2.0.5"
CACHE = Path.home() / ".cache" / "gradsmith-bench" / "adept"

KERNEL = re.compile(
    r"(?P<includes>.*?^#endif\n)(?P<helpers>.*?)"
    r"^double loss\(const double\* x,(?P<data>[^)]*)\)(?P<body>.*?^}\n)",
    re.DOTALL | re.MULTILINE,
)
SOURCE = """\
{includes}
#include "taping.hpp"

namespace active {{
{helpers}
adept::adouble loss(const adept::adouble* x,{data}){body}
}}

#define stand_in(hand_gradient) taped(active::loss, x.size())
#include "{name}"
"""


def find_adept() -> Path:
    """The folder that holds its include/ and lib/. The first call installs it."""
    if prefix := os.environ.get("ADEPT_PREFIX"):
        return Path(prefix)
    if not (CACHE / "lib" / "libadept.a").exists():
        if not shutil.which("micromamba"):
            raise Missing("--taping needs micromamba to install Adept 2, or ADEPT_PREFIX to say where it is")
        # Only Adept's array classes need its dependencies, BLAS and LAPACK.
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "-c", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, "--prefix", CACHE, PACKAGE], check=True)
    return CACHE


def activated(text: str) -> str:
    return re.sub(r"(?<!constexpr )\bdouble\b", "adept::adouble", text)


def build_command(adept: Path, kernel: str, program: Path) -> Command:
    """Writes the source that the command compiles beside `program`."""
    original, source = SOURCES[kernel], program.with_suffix(".taped.cpp")
    parts = KERNEL.match(original.read_text())
    if not parts:
        raise ValueError(f"{original} has no `double loss(const double* x, ...)` after its includes")
    active = {part: activated(parts[part]) for part in ("helpers", "body")}
    source.write_text(SOURCE.format_map({**parts.groupdict(), **active, "name": original.name}))
    paths: Command = ["-I", original.parent, "-I", FIXTURES, "-isystem", adept / "include"]
    libraries: Command = [adept / "lib" / "libadept.a", "-lgomp"]
    return compiler(*FLAGS, "-DBENCH_NO_TOOL", *paths, source, *libraries, "-o", program)
