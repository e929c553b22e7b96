"""A whole population's forward pass, for fitness functions of the user's own."""

from typing import Any

import torch
from torch import Tensor

from neuroevo.errors import require, require_integer
from neuroevo.formulas.activations import traced_activation
from neuroevo.networks.module import ModuleTopology
from neuroevo.networks.topology import Topology
from neuroevo.settings import Network, TorchModule


def build(network: Network, inputs: int, outputs: int) -> Topology:
    """`network` with these numbers of inputs and outputs."""
    require_integer("inputs", inputs, 1)
    require_integer("outputs", outputs, 1)
    if isinstance(network, TorchModule):
        return ModuleTopology(network.module, inputs, outputs)
    hidden, output = map(traced_activation, (network.activation, network.output))
    return Topology(network.layers(inputs, outputs), hidden, output, network.bias)


def forward(network: Topology, genomes: Any, inputs: Any) -> Tensor:
    """Each genome's outputs, `[count, rows, outputs]`, from `genomes` of `[count, genes]`.

    `inputs` is `[rows, inputs]` for all, or `[count, rows, inputs]` if each has its own.

    >>> line = Network(hidden=[]).build(inputs=1, outputs=1)
    >>> forward(line, [[2.0, 1.0], [0.0, 7.0]], [[3.0]]).flatten().tolist()
    [7.0, 7.0]
    """
    require(
        isinstance(network, Topology),
        "Give forward what Network(…).build(inputs, outputs) returns.",
    )
    genomes = torch.as_tensor(genomes)
    genomes = genomes if genomes.is_floating_point() else genomes.float()
    inputs, width = torch.as_tensor(inputs).to(genomes), network.sizes[0]
    require(
        genomes.ndim == 2 and genomes.shape[1] == network.genes,
        f"The genomes must be [count, {network.genes}], but they are {list(genomes.shape)}.",
    )
    require(
        inputs.ndim in (2, 3)
        and inputs.shape[-1] == width
        and inputs.shape[:-2] in ((), (len(genomes),)),
        f"The inputs must be [rows, {width}], or [{len(genomes)}, rows, {width}] if each has "
        f"its own, but they are {list(inputs.shape)}.",
    )
    if inputs.ndim == 2:
        return network.forward(genomes.contiguous()[None], inputs.T[None])[0].mT
    return network.forward(genomes.contiguous()[:, None], inputs.mT)[:, 0].mT
