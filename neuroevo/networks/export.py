"""A model with its scaling, in forms that run without neuroevo."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from neuroevo.errors import UserError, require, require_choice
from neuroevo.formulas.activations import Activation, program_of
from neuroevo.formulas.program import FUNCTIONS
from neuroevo.networks.module import ModuleTopology
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.topology import Topology

DTYPES = ("float64", "float32")
ONNX_OPSET, ONNX_FORMAT = 14, 7  # old enough for any runtime in use
# The operations whose ONNX operator is not their own name in title case.
ONNX_OPERATORS = {
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "negate": "Neg", "minimum": "Min"},
    **{
        "maximum": "Max",
        "less_equal": "LessOrEqual",
        "both": "And",
        "either": "Or",
        "opposite": "Not",
    },
}
# Torch's layers for the usual activations. Any other is a graph of torch's functions.
TORCH_LAYERS: dict[Activation, type[nn.Module]] = {
    each.__name__.lower(): each for each in (nn.Identity, nn.Sigmoid, nn.Tanh, nn.ReLU)
}


def to_torch(
    topology: Topology, genome: np.ndarray, inputs: Scaling, targets: Scaling, dtype: str
) -> nn.Sequential:
    require_choice("dtype", dtype, DTYPES)
    if isinstance(topology, ModuleTopology):
        own = topology.module(torch.tensor(genome))
        network = nn.Sequential(own, nn.Unflatten(0, (-1, 1)), nn.Flatten())  # [rows] to [rows, 1]
    else:
        network = nn.Sequential()
        for layer, parameters in zip(topology.layers(), topology.arrays(genome), strict=True):
            network.extend([_linear(*parameters), _activation(layer.activation)])
    before = _linear(np.diag(inputs.gain()), inputs.to_network(np.zeros(topology.sizes[0])))
    after = _linear(np.diag(targets.scale), targets.offset)
    whole = nn.Sequential(before.requires_grad_(False), network, after.requires_grad_(False))
    return whole.to(getattr(torch, dtype)).eval()


def to_onnx(
    topology: Topology,
    genome: np.ndarray,
    inputs: Scaling,
    targets: Scaling,
    dtype: str,
    facts: Mapping[str, Any],
) -> bytes:
    require_choice("dtype", dtype, DTYPES)
    require(
        not isinstance(topology, ModuleTopology),
        "Only a Network is written directly. Give model.to_torch() to torch.onnx.export.",
    )
    try:
        from onnx import helper, numpy_helper
    except ImportError:
        raise UserError("Export to ONNX needs onnx. Run: pip install onnx") from None
    nodes, constants = list[Any](), list[Any]()

    def named(operand: Any) -> str:
        if not isinstance(operand, str):
            array = np.asarray(operand, dtype)
            constants.append(numpy_helper.from_array(array, operand := f"constant{len(constants)}"))
        return operand

    def node(operation: str, *operands: Any) -> str:
        operator, result = ONNX_OPERATORS.get(operation, operation.title()), f"step{len(nodes)}"
        nodes.append(helper.make_node(operator, list(map(named, operands)), [result]))
        return result

    signal = node("divide", node("subtract", "inputs", inputs.offset), inputs.scale)
    if not (varies := np.isnan(inputs.constant)).all():
        signal = node("add", node("multiply", signal, varies), inputs.to_network(inputs.offset))
    for layer, (weights, biases) in zip(topology.layers(), topology.arrays(genome), strict=True):
        signal = node("gemm", signal, *[weights.T, biases][: 1 + layer.bias])
        program = program_of(layer.activation)
        (signal,) = program({name: partial(node, name) for name, *_ in program.steps}, signal)
    node("add", node("multiply", signal, targets.scale), targets.offset)
    nodes[-1].output[0] = "outputs"

    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    first, last = (
        [helper.make_tensor_value_info(name, element, ["rows", topology.sizes[end]])]
        for name, end in (("inputs", 0), ("outputs", -1))
    )
    exported = helper.make_model(
        helper.make_graph(nodes, str(topology), first, last, constants),
        producer_name="neuroevo",
        opset_imports=[helper.make_opsetid("", ONNX_OPSET)],
        ir_version=ONNX_FORMAT,
    )
    helper.set_model_props(exported, {name: json.dumps(fact) for name, fact in facts.items()})
    return exported.SerializeToString()


def _activation(activation: Activation) -> nn.Module:
    if activation in TORCH_LAYERS:
        return TORCH_LAYERS[activation]()
    graph = fx.Graph()
    x: Any = fx.Proxy(graph.placeholder("x"))
    functions: dict[str, Callable[..., Any]] = {name: getattr(torch, name) for name in FUNCTIONS}
    functions |= {"minimum": torch.clamp_max, "maximum": torch.clamp_min}
    functions["where"] = lambda condition, a, b: torch.where(condition, torch.zeros_like(x) + a, b)
    graph.output(program_of(activation)(functions, x)[0].node)
    return fx.GraphModule(nn.Module(), graph, "Activation")


def _linear(weights: np.ndarray, biases: np.ndarray) -> nn.Linear:
    # On the meta device, making it draws nothing from the global generator.
    linear = nn.Linear(weights.shape[1], len(weights), bias=len(biases) > 0, device="meta")
    linear.weight = nn.Parameter(torch.tensor(weights))
    if len(biases):
        linear.bias = nn.Parameter(torch.tensor(biases))
    return linear
