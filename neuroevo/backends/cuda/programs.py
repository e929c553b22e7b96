"""A traced program as a Triton function, by way of its source."""

import hashlib
import linecache
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import triton

from neuroevo.backends.cuda import primitives
from neuroevo.formulas.activations import program_of
from neuroevo.formulas.losses import NORMALISATION
from neuroevo.formulas.program import Program
from neuroevo.formulas.slopes import with_slope
from neuroevo.networks.topology import Topology

EXPRESSIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negate": "-{}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "both": "{} & {}",
    "either": "{} | {}",
    "opposite": "~{}",
    "where": "tl.where({}, {}, {})",
    "minimum": "at_most({}, {})",
    "maximum": "at_least({}, {})",
    "abs": "tl.abs({})",
    "floor": "tl.floor({})",
    "sqrt": "tl.sqrt({})",
    "exp": "tl.exp({})",
    "log": "tl.log({})",
    "sin": "trigonometry.sin({})",
    "cos": "trigonometry.cos({})",
    "tanh": "2.0 * logistic({}, 2.0) - 1.0",
    "sigmoid": "logistic({}, 1.0)",
}
# Rounded as on a CPU, or floor(21 / 7) could be 2.
EXACT = EXPRESSIONS | {"divide": "tl.div_rn({}, {})", "sqrt": "tl.sqrt_rn({})"}
APPROXIMATE = EXPRESSIONS | {
    "tanh": "approximate_tanh({})",
    "sigmoid": "0.5 + 0.5 * approximate_tanh(0.5 * {})",
}


def statements(
    program: Program, inputs: Any, prefix: str, expressions: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Lines that compute the program, and its outputs' names. `inputs` has expressions by key."""
    names: list[str] = []
    lines = []
    for place, (operation, *operands) in enumerate(program.steps):
        if operation == "number":
            (number,) = operands
            names.append(f"({number!r})" if math.isfinite(number) else f'float("{number}")')
            continue
        if operation == "input":
            expression = inputs[operands[0]]
        else:
            expression = expressions[operation].format(*(names[each] for each in operands))
        names.append(f"{prefix}{place}")
        lines.append(f"{names[-1]} = {expression}")
    return lines, [names[each] for each in program.outputs]


@lru_cache(64)
def function_from(parameters: str, *lines: str, **called: Any) -> Any:
    """A device function with this body. Its name tells it from any other in Triton's cache."""
    body = f"({parameters}):\n" + "".join(f"    {line}\n" for line in lines)
    others = [each.fn.__name__ for each in called.values()]
    name = f"traced_{hashlib.sha256(repr((body, others)).encode()).hexdigest()[:16]}"
    source, file, scope = f"def {name}{body}", f"<{name}>", vars(primitives) | called
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), scope)  # of known operations and numbers only
    return triton.jit(scope[name])


def activation(program: Program, expressions: Mapping[str, str] = EXPRESSIONS) -> Any:
    lines, outputs = statements(program, ["x"], "v", expressions)
    blocks = [each if each[0] == "v" else f"tl.zeros_like(x) + {each}" for each in outputs]
    return function_from("x", *lines, f"return {', '.join(blocks)}")


def network_options(topology: Topology, loss: str, *, slopes: bool = False) -> dict[str, Any]:
    """The compile-time arguments that describe a network to a kernel."""
    hidden, output = map(program_of, (topology.activation, topology.output))
    return {
        "sizes": topology.sizes,
        "offsets": (0, *(layer.end for layer in topology.layers())),
        "bias": int(topology.bias),
        "hidden": activation(with_slope(hidden) if slopes else hidden),
        "output": activation(with_slope(output) if slopes else output),
        "normalisation": NORMALISATION.get(loss, ""),
    }
