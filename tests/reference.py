"""An independent float64 model, and small tasks to compare against it."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from neuroevo import GA, Settings, Stop
from neuroevo.algorithms import ALGORITHMS
from neuroevo.engine.restarts import evolution_of
from neuroevo.networks.topology import Topology
from neuroevo.state import Patterns
from neuroevo.tasks import Several, Task
from neuroevo.tasks.rows import Rows

GRID = {"measures": (-1, 1), "cells": 8, "reference": 100}
# What an algorithm cannot do without. `evolution` gives it a measure too.
NEEDS = {"map_elites": GRID, "cma_mae": GRID | {"emitters": 1}}


class FirstGene(Task):
    def score(self, genomes, instance, key):
        return genomes[:, :, 0]


class Sine(nn.Module):
    forward = staticmethod(torch.sin)


UNITS = {"identity": nn.Identity, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU}
UNITS |= {"gelu": lambda: nn.GELU("tanh"), "swish": nn.SiLU, "sine": Sine}
CRITERIA = {
    "mse": nn.MSELoss(),
    "mae": nn.L1Loss(),
    "cross_entropy": nn.CrossEntropyLoss(),
    "accuracy": lambda output, target: (output.argmax(1) != target.argmax(1)).double().mean(),
    "mape": lambda output, target: 100 * ((output - target) / target).abs().mean(),
}


def reference_network(topology, genome):
    genes = iter(genome.double().tolist())
    modules = []
    for inputs, units in pairwise(topology.sizes):
        linear = nn.Linear(inputs, units, topology.bias, device="meta").to_empty(device="cpu")
        linear = linear.double().requires_grad_(False)
        for unit in range(units):
            linear.weight[unit] = torch.tensor([next(genes) for _ in range(inputs)], dtype=float)
            if topology.bias:
                linear.bias[unit] = next(genes)
        modules += [linear, UNITS[topology.activation]()]
    assert next(genes, None) is None
    return nn.Sequential(*modules[:-1], UNITS[topology.output]())


def reference_loss(task, genome, dataset=0, validation=False):
    patterns = (task.validation if validation else task).patterns
    inputs, targets, weights = (columns[dataset].T.double().cpu() for columns in patterns)
    real = weights.sum(1) > 0
    outputs = reference_network(task.topology, genome)(inputs[real])
    return float(CRITERIA[task.loss](outputs, targets[real]))


def random_patterns(topology, loss, rows, *, datasets=1, seed=0, dtype=torch.float32, device="cpu"):
    generator = torch.Generator().manual_seed(seed)
    features, outputs = topology.sizes[0], topology.sizes[-1]
    inputs = torch.randn(datasets, features, rows, generator=generator)
    mixing = torch.randn(outputs, features, generator=torch.Generator().manual_seed(0))
    targets = torch.tanh(mixing @ inputs) + 2
    weights = torch.full_like(targets, 1 / (rows * outputs), dtype=torch.float64)
    if loss in ("cross_entropy", "accuracy"):
        targets = nn.functional.one_hot(targets.argmax(1), outputs).mT.contiguous()
        weights *= outputs
    elif loss == "mape":
        weights *= 100 / targets.double().abs()
    return Patterns(*(each.to(device, dtype) for each in (inputs, targets, weights)))


def random_task(sizes=(3, 4, 1), rows=40, *, loss="mse", validation=0, network=None, **options):
    topology = Topology(sizes, **(network or {}))
    held_out = validation and random_patterns(topology, loss, validation, seed=1, **options)
    return Rows(topology, loss, random_patterns(topology, loss, rows, **options), held_out or None)


def with_rows(task, patterns=None, batch=None):
    held_out = task.validation and task.validation.patterns
    return Rows(task.topology, task.loss, patterns or task.patterns, held_out, batch=batch)


def scores(backend, genomes, instance=(0,), validation=False):
    instance = torch.tensor(instance, device=genomes.device)
    return (backend.validation if validation else backend.score)(genomes, instance, instance.int())


def packed_ga(*runs):
    return GA.pack(runs, random_task())


def evolution(task, place, *runs, **options):
    """Each run is a dict of its algorithm's settings, and perhaps `seed`, `stop` and `batch`."""
    settings = []
    for run in runs or [{}]:
        own = {"name": "ga", "population": 24, "stop": Stop(generations=10)}
        own |= NEEDS.get(run.get("name"), {}) | run
        others = {key: own.pop(key) for key in ("seed", "stop", "batch") if key in own}
        settings.append(Settings(algorithm=ALGORITHMS[own.pop("name")](**own), **others, **place))
    if settings[0].batch:
        task = with_rows(task, batch=settings[0].batch)
    if settings[0].algorithm.name in NEEDS:
        task = Several.of([task, FirstGene().with_attributes(dtype=task.dtype)])
    if "known" in options:
        options["known"] = options["known"][None]
    return evolution_of(task, settings, **options)


def same_bits(first, second):
    """Whether two snapshots hold the same run at the same generation."""

    def arrays(snapshot):
        everything = snapshot.state | snapshot.progress | {"history": snapshot.history}
        everything |= snapshot.convergence | {"restarts": np.array(snapshot.restarts)}
        return {name: array.tobytes() for name, array in everything.items()}

    return arrays(first) == arrays(second)
