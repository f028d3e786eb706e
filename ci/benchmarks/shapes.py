"""Writes functions with any number of exits, branches, loops or calls, for the growth of generation's cost.

Each shape defines `model(const double* x)`, over `INPUTS` numbers, in text that is in proportion to its size.
"""

from collections.abc import Callable

from .large_sources import function, statements_over

INPUTS = 4
MODEL = "model(const double* x)"
START = "double v = x[0], sum = 0;"

Shape = Callable[[int], list[str]]

SOURCE = """\
#include <cmath>

#ifndef BENCH_NO_TOOL
#include "clad/Differentiator/Differentiator.h"
#endif

{definitions}

int input_count() {{ return {inputs}; }}

double value(const double* x) {{ return {value}; }}

#ifndef BENCH_NO_TOOL
void gradient(const double* x, double* dx) {{
  {requests}
}}
#endif
"""


def source(definitions: list[str], value: str, requests: list[str]) -> str:
    return SOURCE.format(
        definitions="\n\n".join(definitions), inputs=INPUTS, value=value, requests="\n  ".join(requests)
    )


def in_reverse_mode(shape: Shape, size: int) -> str:
    return source(shape(size), "model(x)", ['clad::gradient(model, "x").execute(x, dx);'])


def in_forward_mode(shape: Shape, size: int) -> str:
    each = f"for (int i = 0; i < {INPUTS}; ++i)"
    lines = [
        f"double moved[{INPUTS}];",
        f"{each} moved[i] = x[i] + (i == input ? t : 0);",
        "return model(moved);",
    ]
    along = function("along(double t, const double* x, int input)", lines)
    request = f'{each} dx[i] = clad::differentiate(along, "t").execute(0.0, x, i);'
    return source([*shape(size), along], "model(x)", [request])


def requests(statements: int, count: int) -> str:
    """So many requests, for small functions that each call one `model` of so many statements."""
    model = function(MODEL, statements_over([f"x[{i}]" for i in range(INPUTS)], statements))
    users = [
        function(f"user{n}(const double* x)", [f"return model(x) * std::sin(x[{n % INPUTS}] + {n});"])
        for n in range(count)
    ]
    total = function(
        "total(const double* x)",
        ["double sum = 0;", *(f"sum += user{n}(x);" for n in range(count)), "return sum;"],
    )
    gradients = [f'clad::gradient(user{n}, "x").execute(x, dx);' for n in range(count)]
    return source([model, *users, total], "total(x)", gradients)


def step(number: int) -> str:
    """Keeps `v` from -1 to 1."""
    return f"v = std::sin(0.5 * v + x[{number % INPUTS}]); sum += v * {1 / (number + 1):.6f};"


def rarely(number: int, size: int) -> str:
    """A test of `v` that holds only nine tenths of the way through."""
    return f"v > {-2 if number == size * 9 // 10 else 2 + number}"


def exits(size: int, leave: str) -> list[str]:
    return [f"{step(n)} if ({rarely(n, size)}) {leave.format(n=n)}" for n in range(size)]


def in_loop(lines: list[str]) -> list[str]:
    return [START, "for (int i = 0; i < 3 + (x[0] > 2); ++i) {", *lines, "}", "return sum;"]


def returns(size: int) -> list[str]:
    return [function(MODEL, [START, *exits(size, "return sum * v + {n};"), "return sum;"])]


def returns_in_loop(size: int) -> list[str]:
    return [function(MODEL, in_loop(exits(size, "if (i == 2) return sum * v + {n};")))]


def returns_past_objects(size: int, leave: str = "return v;") -> list[str]:
    scale = "struct Scale {\n  double& sum;\n  double by;\n  ~Scale() { sum *= by; }\n};"
    lines = [f"Scale scale{n}{{sum, 1 + v / {size}}}; {line}" for n, line in enumerate(exits(size, leave))]
    inner = function("inner(const double* x, double& sum)", ["double v = x[0];", *lines, "return 0;"])
    return [scale, inner, function(MODEL, ["double sum = 0, v = inner(x, sum);", "return sum + v;"])]


def returns_past_throws(size: int) -> list[str]:
    """Each object must also end if an exception passes."""
    return returns_past_objects(size, "{{ if (v < -2) throw {n}; return v; }}")


def throws(size: int) -> list[str]:
    checks = [f"{step(n)} if (v > {2 + n}) throw {n};" for n in range(size)]
    return [function(MODEL, [START, *checks, "return sum;"])]


def breaks(size: int) -> list[str]:
    return [function(MODEL, in_loop(exits(size, "{{ if (i == 2) break; continue; }}")))]


def gotos(size: int) -> list[str]:
    return [function(MODEL, [START, *exits(size, "goto done;"), "sum *= v;", "done: return sum * sum;"])]


def else_ifs(size: int) -> list[str]:
    arms = [f"if ({rarely(n, size)}) {{ {step(n)} }} else" for n in range(size)]
    return [function(MODEL, [START, *arms, "sum = v;", "return sum * v;"])]


def cases(size: int) -> list[str]:
    arms = [f"case {n}: {step(n)} {'return sum' if n % 2 else 'break'};" for n in range(size)]
    return [function(MODEL, [START, f"switch ({size // 2} + (v > 2)) {{", *arms, "}", "return sum * v;"])]


def ifs(size: int) -> list[str]:
    return [
        function(MODEL, [START, *(f"if (v < {2 + n}) {{ {step(n)} }}" for n in range(size)), "return sum;"])
    ]


def loops(size: int) -> list[str]:
    lines = [f"for (int i = 0; i < count; ++i) {{ {step(n)} }}" for n in range(size)]
    return [function(MODEL, [START, "const int count = 2 + (v > 2);", *lines, "return sum;"])]


def callee(name: str, number: int, result: str = "v") -> str:
    """Too large to be inlined at each of many calls."""
    lines = [step(number + n) for n in range(8)]
    return function(f"{name}(const double* x, double v, double& sum)", [*lines, f"return {result};"])


def callees(size: int) -> list[str]:
    calls = [f"v = part{n}(x, v, sum);" for n in range(size)]
    return [*(callee(f"part{n}", n) for n in range(size)), function(MODEL, [START, *calls, "return sum;"])]


def calls_of_one(size: int) -> list[str]:
    return [callee("part", 0), function(MODEL, [START, *["v = part(x, v, sum);"] * size, "return sum;"])]


def call_chain(size: int) -> list[str]:
    links = [callee(f"link{n}", n, f"link{n - 1}(x, v, sum)" if n else "v") for n in range(size)]
    return [*links, function(MODEL, [START, f"v = link{size - 1}(x, v, sum);", "return sum * v;"])]
