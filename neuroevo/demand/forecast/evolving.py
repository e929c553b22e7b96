"""The forecast's way into the engine: a network for each of many data sets, side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from neuroevo.backends import choose_device
from neuroevo.engine.evolution import Evolution
from neuroevo.engine.snapshot import Snapshot
from neuroevo.networks.topology import Topology
from neuroevo.settings import Settings
from neuroevo.state import Patterns, Task


class Dataset(NamedTuple):
    """`[rows, columns]`. The loss is the sum of `weights` times each output's error."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def evolve(
    topology: Topology,
    loss: str,
    train: Sequence[Dataset],
    settings: Sequence[Settings],
    validation: Sequence[Dataset] | None = None,
    populations: Sequence[dict[str, np.ndarray]] | None = None,
) -> list[Snapshot]:
    """A run on each data set. With `populations`, those states of earlier runs are generation 0."""
    device = choose_device(settings[0].device)
    task = Task(
        topology, loss, _patterns(train, device), validation and _patterns(validation, device)
    )
    saved = None
    if populations:
        first = Evolution(task, settings, dataset=range(len(train))).snapshots()
        saved = [replace(each, state=own) for each, own in zip(first, populations, strict=True)]
    return Evolution(task, settings, dataset=range(len(train)), saved=saved).run()


def _patterns(datasets: Sequence[Dataset], device: torch.device) -> Patterns:
    longest, parts = max(len(each.inputs) for each in datasets), []
    for arrays in zip(*datasets, strict=True):
        part = np.zeros((len(arrays), longest, arrays[0].shape[1]), np.float32)
        for padded, array in zip(part, arrays, strict=True):
            padded[: len(array)] = array
        parts.append(torch.from_numpy(part).to(device).mT)
    return Patterns(*parts)
