"""A model with its scaling, in forms that run without neuroevo."""

import json
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn

from neuroevo.errors import UserError, require, require_choice
from neuroevo.networks.custom import ModuleTopology

if TYPE_CHECKING:
    from neuroevo.networks.model import Model

DTYPES = ("float64", "float32")
# Each activation's name, which is both its class in torch.nn and, in title case, its ONNX operator.
UNITS = {"identity": "Identity", "sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "ReLU"}
ONNX_OPSET, ONNX_FORMAT = 14, 7  # old enough for any runtime in use


def to_torch(model: "Model", dtype: str) -> nn.Sequential:
    require_choice("dtype", dtype, DTYPES)
    if isinstance(model.topology, ModuleTopology):
        own = model.topology.module(torch.tensor(model.genome))
        network = nn.Sequential(own, nn.Unflatten(0, (-1, 1)), nn.Flatten())  # [rows] to [rows, 1]
    else:
        network = nn.Sequential()
        for layer, parameters in zip(model.topology.layers(), model.layers(), strict=True):
            network.extend([_linear(*parameters), getattr(nn, UNITS[layer.activation])()])
    inputs, targets = model.input_scaling, model.target_scaling
    before = _linear(np.diag(1 / inputs.scale), -inputs.offset / inputs.scale)
    after = _linear(np.diag(targets.scale), targets.offset)
    whole = nn.Sequential(before.requires_grad_(False), network, after.requires_grad_(False))
    return whole.to(getattr(torch, dtype)).eval()


def to_onnx(model: "Model", dtype: str) -> bytes:
    require_choice("dtype", dtype, DTYPES)
    require(
        not isinstance(model.topology, ModuleTopology),
        "Only a Network is written directly. Give model.to_torch() to torch.onnx.export.",
    )
    try:
        from onnx import helper, numpy_helper
    except ImportError:
        raise UserError("Export to ONNX needs onnx. Run: pip install onnx") from None

    inputs, targets = model.input_scaling, model.target_scaling
    chain: list[tuple[str, list[np.ndarray]]] = [("Sub", [inputs.offset]), ("Div", [inputs.scale])]
    for layer, (weights, biases) in zip(model.topology.layers(), model.layers(), strict=True):
        chain += [("Gemm", [weights.T, biases][: 1 + layer.bias])]
        chain += [(UNITS[layer.activation].title(), [])]
    chain += [("Mul", [targets.scale]), ("Add", [targets.offset])]

    signals = ["inputs", *(f"step{index}" for index in range(1, len(chain))), "outputs"]
    nodes, constants = [], []
    for (operator, arrays), source, result in zip(chain, signals, signals[1:], strict=False):
        own = [
            numpy_helper.from_array(a.astype(dtype), f"{result}.{i}") for i, a in enumerate(arrays)
        ]
        nodes.append(helper.make_node(operator, [source, *(each.name for each in own)], [result]))
        constants += own
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    first, last = (
        [helper.make_tensor_value_info(signals[end], element, ["rows", model.topology.sizes[end]])]
        for end in (0, -1)
    )
    exported = helper.make_model(
        helper.make_graph(nodes, str(model.topology), first, last, constants),
        producer_name="neuroevo",
        opset_imports=[helper.make_opsetid("", ONNX_OPSET)],
        ir_version=ONNX_FORMAT,
    )
    facts = {"classes": model.classes, "schema": model.schema}
    helper.set_model_props(exported, {name: json.dumps(fact) for name, fact in facts.items()})
    return exported.SerializeToString()


def _linear(weights: np.ndarray, biases: np.ndarray) -> nn.Linear:
    # On the meta device, making it draws nothing from the global generator.
    linear = nn.Linear(weights.shape[1], len(weights), bias=len(biases) > 0, device="meta")
    linear.weight = nn.Parameter(torch.tensor(weights))
    if len(biases):
        linear.bias = nn.Parameter(torch.tensor(biases))
    return linear
