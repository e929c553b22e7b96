"""The vectorised loss that the peers without JAX share."""

import torch

from benchmarks.peers.genome import split_layers
from neuroevo.bench.workloads import Workload

# Activations per chunk. On a CPU, 8 MiB was the fastest of 1 to 16; a GPU only needs a bound.
CPU_CHUNK_BYTES = 2**23
GPU_CHUNK_BYTES = 2**30

ACTIVATIONS = {"identity": lambda x: x, "sigmoid": torch.sigmoid_, "tanh": torch.tanh_}
# Through the sigmoid, evaluation is two to three times as fast as with torch's CPU tanh.
CPU_ACTIVATIONS = ACTIVATIONS | {"tanh": lambda x: x.mul_(2).sigmoid_().mul_(2).sub_(1)}


class TorchFitness:
    """Maps genomes `[..., genes]` to losses `[...]`; activations are `[genomes, units, rows]`."""

    def __init__(self, workload: Workload, device: str) -> None:
        on_cpu = device == "cpu"
        self.layers = workload.layers
        self.activation = (CPU_ACTIVATIONS if on_cpu else ACTIVATIONS)[workload.activation]
        self.inputs, self.targets = (
            torch.from_numpy(array.T.copy()).to(device) for array in workload.data()
        )
        individual_bytes = 4 * workload.rows * max(workload.layers[1:])
        self.chunk = max(1, (CPU_CHUNK_BYTES if on_cpu else GPU_CHUNK_BYTES) // individual_bytes)

    def __call__(self, genomes: torch.Tensor) -> torch.Tensor:
        chunks = genomes.flatten(end_dim=-2).split(self.chunk)
        return torch.cat([self.chunk_losses(chunk) for chunk in chunks]).view(genomes.shape[:-1])

    def chunk_losses(self, genomes: torch.Tensor) -> torch.Tensor:
        *hidden, (output_weights, output_biases) = split_layers(genomes, self.layers)
        units = self.inputs.expand(len(genomes), -1, -1)
        for weights, biases in hidden:
            units = self.activation(torch.baddbmm(biases, weights, units))
        errors = torch.baddbmm(output_biases, output_weights, units).sub_(self.targets)
        return errors.mul_(errors).mean((1, 2))
