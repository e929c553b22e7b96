"""The user's own model in a perceptron's place, and own functions on any device."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from neuroevo.errors import UserError, require
from neuroevo.networks.topology import Layer, Topology


class OwnFunction:
    """The user's function of tensors. On a GPU, one that needs NumPy gets copies on the host."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._on_host = function, False

    def __call__(self, *tensors: Tensor) -> Any:
        if not self._on_host and tensors[0].is_cuda:
            try:
                return self._function(*tensors)
            except TypeError:  # what torch raises when NumPy asks for a card's tensor
                self._on_host = True
        return self._function(*(each.cpu() for each in tensors))


class CustomTopology(Topology):
    """`sizes` holds the inputs, the widest activation and the outputs. There are no layers."""

    is_linear = False
    __eq__, __hash__ = object.__eq__, object.__hash__

    def layers(self) -> Iterator[Layer]:
        return iter(())


class BareGenes(CustomTopology):
    """No network at all: the outputs are the genes, for a fitness function to score."""

    def __init__(self, genes: int) -> None:
        super().__init__((1, genes))

    @property
    def genes(self) -> int:
        return self.sizes[-1]

    def forward(self, genomes: Tensor, inputs: Tensor) -> Tensor:
        return genomes[..., None]


class ModuleTopology(CustomTopology):
    """A copy of a module, in evaluation mode. The genes are its parameters that are not frozen."""

    def __init__(self, module: nn.Module, inputs: int, outputs: int) -> None:
        require(isinstance(module, nn.Module), "TorchModule takes an instance of torch.nn.Module.")
        self._module = copy.deepcopy(module).cpu().eval()
        self._free = {n: p.detach() for n, p in self._module.named_parameters() if p.requires_grad}
        require(self._free, f"{self} has no parameters that require gradients, so nothing evolves.")
        self.genome = torch.cat([each.flatten() for each in self._free.values()])
        rows = self.genome.new_zeros(2, inputs)
        super().__init__((inputs, _widest(self._module, rows, outputs), outputs))
        try:
            vmap(self._outputs, (0, None))(self.genome.repeat(2, 1), rows)
            self._vectorises = True
        except RuntimeError:  # recurrent layers, and branches on values
            self._vectorises = False

    def __str__(self) -> str:
        return type(self._module).__name__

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

    def module(self, genome: Tensor) -> nn.Module:
        """A new copy of the module with these genes."""
        module = copy.deepcopy(self._module).to(genome.dtype)
        free = [each for each in module.parameters() if each.requires_grad]
        nn.utils.vector_to_parameters(genome.clone(), free)
        return module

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
