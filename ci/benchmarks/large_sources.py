"""Writes large functions, for the cost of generation.

Each source defines what fixtures/bench/scaling/check.cpp declares. With -DBENCH_NO_TOOL it makes no request.
"""

import random

SEED = 1
# Each keeps its value from -1 to 1, so that finite differences stay accurate at any length.
FORMULAS = [
    "{c} * {a} + {rest} * {b}",
    "{c} * {a} - {rest} * {b}",
    "{c} * {a} * {b} + {rest}",
    "{c} * {a} * {b} - {rest}",
    "{a} / (1 + {b} * {b})",
    "std::sin({a} + {b})",
    "{a} * std::exp(-{b} * {b})",
    "{a} * std::sqrt({c} + {rest} * {b} * {b})",
]
RECENT_VALUES = 50
STATEMENTS_PER_TERM = 10

SOURCE = """\
#include <cmath>

#ifndef BENCH_NO_TOOL
#include "clad/Differentiator/Differentiator.h"
#endif

{definitions}

int input_count() {{ return {inputs}; }}

double value(const double* x) {{ return model({arguments}); }}

#ifndef BENCH_NO_TOOL
void gradient(const double* x, double* dx) {{
  clad::gradient({request}).execute({arguments}, {adjoints});
}}
#endif
"""


def statements_over(inputs: list[str], count: int) -> list[str]:
    """Each value is read by the next statement, so none is dead."""
    choices = random.Random(SEED)
    lines, values = ["double sum = 0;"], [inputs[0]]
    for number in range(1, count - 1):
        other = choices.choice(inputs if choices.random() < 0.4 else values[-RECENT_VALUES:])
        if number % STATEMENTS_PER_TERM == 0:
            lines.append(f"sum += {values[-1]} * {other};")
            continue
        percent = choices.randrange(20, 81)
        formula = choices.choice(FORMULAS)
        formula = formula.format(a=values[-1], b=other, c=percent / 100, rest=(100 - percent) / 100)
        values.append(f"v{number}")
        lines.append(f"const double {values[-1]} = {formula};")
    return [*lines, f"return sum + {values[-1]};"]


def function(signature: str, lines: list[str]) -> str:
    return "\n  ".join([f"double {signature} {{", *lines]) + "\n}"


def straight_line_of_array(statements: int, inputs: int) -> str:
    body = statements_over([f"x[{i}]" for i in range(inputs)], statements)
    return SOURCE.format(
        definitions=function("model(const double* x)", body),
        inputs=inputs,
        request='model, "x"',
        arguments="x",
        adjoints="dx",
    )


def straight_line_of_scalars(statements: int, inputs: int) -> str:
    names = [f"p{i}" for i in range(inputs)]
    parameters = ", ".join(f"double {name}" for name in names)
    return SOURCE.format(
        definitions=function(f"model({parameters})", statements_over(names, statements)),
        inputs=inputs,
        request="model",
        arguments=", ".join(f"x[{i}]" for i in range(inputs)),
        adjoints=", ".join(f"dx + {i}" for i in range(inputs)),
    )


def call_tree(depth: int) -> str:
    """Each level calls the next from two places. `turns` lets both calls run on every eighth level only."""
    signature = "level{}(const double* x, const int* turns, double t)"
    levels = [function(signature.format(depth), [f"return t * x[{depth}];"])]
    for level in reversed(range(depth)):
        call = f"level{level + 1}(x, turns, "
        body = [
            f"double sum = t * x[{level}];",
            f"if (turns[{level}] <= 0) sum += {call}std::sin(t + x[{level}]));",
            f"if (turns[{level}] >= 0) sum -= {call}std::cos(t * x[{level}]));",
            "return sum;",
        ]
        levels.append(function(signature.format(level), body))
    model = function("model(const double* x, const int* turns)", ["return level0(x, turns, x[0]);"])
    turns = ", ".join(str(0 if level % 8 == 0 else (-1) ** level) for level in range(depth))
    return SOURCE.format(
        definitions="\n\n".join([*levels, model, f"const int kTurns[] = {{{turns}}};"]),
        inputs=depth + 1,
        request='model, "x"',
        arguments="x, kTurns",
        adjoints="dx",
    )
