"""The user's own torch module in a perceptron's place."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from neuroevo.errors import UserError, require
from neuroevo.networks.topology import Layer, Topology
from neuroevo.threads import torch_threads

PROBED_ROWS = 512


class ModuleTopology(Topology):
    """A copy of a module, in evaluation mode. The genes are its parameters that are not frozen.

    `sizes` holds the inputs, the widest activation and the outputs. There are no layers.
    """

    is_linear = False
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any, inputs: int, outputs: int) -> None:
        self._module = copy.deepcopy(_built(module, inputs, outputs)).cpu().eval()
        self._free = {n: p.detach() for n, p in self._module.named_parameters() if p.requires_grad}
        require(self._free, f"{self} has no parameters that require gradients, so nothing evolves.")
        self.genome = torch.cat([each.flatten() for each in self._free.values()])
        rows = self.genome.new_zeros(2, inputs)
        super().__init__((inputs, _widest(self._module, rows, outputs), outputs))
        self.mixes_rows = self._mixes_rows()
        try:
            vmap(self._outputs, (0, None))(self.genome.repeat(2, 1), rows)
            self._vectorises = True
        except RuntimeError:  # recurrent layers, and branches on values
            self._vectorises = False

    def __str__(self) -> str:
        return type(self._module).__name__

    def layers(self) -> Iterator[Layer]:
        return iter(())

    @property
    def genes(self) -> int:
        return len(self.genome)

    def forward(self, genomes: Tensor, inputs: Tensor) -> Tensor:
        rows = inputs.mT.contiguous()
        if self._vectorises:
            return vmap(vmap(self._outputs, (0, None)))(genomes, rows).mT
        runs = zip(genomes, rows, strict=True)
        each = [self._outputs(genome, own) for run, own in runs for genome in run]
        return torch.stack(each).unflatten(0, genomes.shape[:2]).mT

    def outputs(self, genome: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        with torch_threads(1):
            outputs = self.forward(torch.tensor(genome)[None, None], torch.tensor(inputs)[None])
        return outputs[0, 0].numpy()

    def module(self, genome: Tensor) -> nn.Module:
        """A new copy of the module with these genes."""
        module = copy.deepcopy(self._module).to(genome.dtype)
        free = [each for each in module.parameters() if each.requires_grad]
        nn.utils.vector_to_parameters(genome.clone(), free)
        return module

    @torch.no_grad()
    def _mixes_rows(self) -> bool:
        """Whether an output depends on other rows or on its place, as a running sum does."""
        generator = torch.Generator().manual_seed(0)
        rows = torch.rand(PROBED_ROWS, self.sizes[0], generator=generator).to(self.genome)
        # Moved off its present weights, which may be zeros.
        genome = self.genome + 0.1 * torch.rand(self.genes, generator=generator).to(self.genome)
        whole, some = self._outputs(genome, rows)[1::3], self._outputs(genome, rows[1::3])
        tolerance = 1e-4 * float(whole.nan_to_num(0, 0, 0).std())
        return not torch.allclose(some, whole, rtol=1e-5, atol=tolerance, equal_nan=True)

    def _outputs(self, genome: Tensor, rows: Tensor) -> Tensor:
        tensors = {
            name: each.to(rows if each.is_floating_point() else rows.device)
            for name, each in (*self._module.named_parameters(), *self._module.named_buffers())
            if name not in self._free
        }
        parts = genome.split([each.numel() for each in self._free.values()])
        for (name, each), part in zip(self._free.items(), parts, strict=True):
            tensors[name] = part.view(each.shape)
        # cuDNN rounds to TF32, and has no gradient for a recurrent layer in evaluation mode.
        with torch.backends.cudnn.flags(enabled=False):
            return functional_call(self._module, tensors, rows).reshape(len(rows), -1)


def _built(module: Any, inputs: int, outputs: int) -> nn.Module:
    """The module itself, or what its class or function makes: the same each time."""
    if callable(module) and not isinstance(module, nn.Module):
        named = inspect.signature(module).parameters.values()
        needed = [each for each in named if each.default is each.empty]
        count = sum(each.kind == each.POSITIONAL_OR_KEYWORD for each in needed)
        require(
            count in (0, 2),
            f"{getattr(module, '__name__', module)} must take no arguments, or the numbers of "
            "inputs and outputs.",
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            module = module(*(inputs, outputs)[:count])
    require(
        isinstance(module, nn.Module),
        "A network of your own is a torch.nn.Module, or a class or function that makes one.",
    )
    return module


@torch.no_grad()
def _widest(module: nn.Module, rows: Tensor, outputs: int) -> int:
    """The most values that any part of `module` makes of one row, which sizes the chunks."""
    widths, module = [outputs], copy.deepcopy(module)

    def measure(part: nn.Module, given: Any, result: Any) -> None:
        first = result[0] if isinstance(result, tuple) else result
        widths.append(first.numel() // len(rows) if isinstance(first, Tensor) else 0)

    for part in module.modules():
        part.register_forward_hook(measure)
    try:
        result = module(rows)
    except RuntimeError as error:
        raise UserError(f"The module fails on rows of {rows.shape[1]} inputs: {error}") from error
    require(
        isinstance(result, Tensor) and result.numel() == len(rows) * outputs,
        f"The module must return a tensor of [rows, {outputs}], one value per target or class.",
    )
    return max(widths)
