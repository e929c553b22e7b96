"""Examples as the engine wants them: scaled, weighted, and packed side by side."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from neuroevo.backends import choose_device
from neuroevo.engine.evolution import Evolution
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import require
from neuroevo.formulas.losses import SOFTMAX_LOSSES
from neuroevo.networks.custom import ModuleTopology
from neuroevo.networks.examples import Examples, Rows
from neuroevo.networks.model import Model
from neuroevo.networks.scaling import fit_inputs, fit_targets, unscaled
from neuroevo.networks.topology import Topology
from neuroevo.settings import Network, Settings, TorchModule
from neuroevo.state import Patterns, Task
from neuroevo.tasks.own_loss import OwnLoss
from neuroevo.tasks.warm_start import as_seen_by

Columns = tuple[np.ndarray, np.ndarray, np.ndarray]  # inputs, targets, weights: [columns, rows]


class Prepared:
    """Examples under one network, loss, scaling and dtype. Scaling sees the training rows only.

    With `warm_start`, the network, scaling and classes are that model's, and runs start from it.
    """

    def __init__(
        self, examples: Examples, settings: Settings, warm_start: Model | None = None
    ) -> None:
        self.features = examples.features
        examples = as_seen_by(warm_start, examples, settings) if warm_start else examples
        inputs, targets = examples.train
        self.classes, self.dtype = examples.classes, np.dtype(settings.dtype)
        require(len(self.classes) != 1, "Classification needs two classes, but there is one class.")
        outputs = len(self.classes) or targets.shape[1]
        self.known: np.ndarray | None = None
        with np.errstate(over="ignore", invalid="ignore"):  # _check_range reports it
            if warm_start:
                self.topology, self.known = warm_start.topology, warm_start.genome[None]
                self.input_scaling = warm_start.input_scaling
                self.target_scaling = warm_start.target_scaling
            else:
                self.topology = _topology(settings.network, inputs.shape[1], outputs)
                if isinstance(self.topology, ModuleTopology):
                    self.known = self.topology.genome[None].double().numpy()
                self.input_scaling = fit_inputs(inputs, settings)
                self.target_scaling = (
                    unscaled(outputs) if self.classes else fit_targets(targets, settings)
                )
            self.loss = _loss(settings, self.topology, classify=bool(self.classes))
            self.own_loss = None
            if callable(settings.loss):
                self.own_loss = OwnLoss(settings.loss, self.target_scaling, bool(self.classes))
            self.train = self._columns(examples.train)
            self.validation = examples.validation and self._columns(examples.validation)

    @staticmethod
    def key(settings: Settings) -> Hashable:
        """Settings with the same key prepare the same examples alike."""
        return (settings.network, settings.loss, settings.scaling, settings.dtype)

    def model(self, snapshot: Snapshot) -> Model:
        require(
            np.isfinite(snapshot.progress["champion_score"]),
            "No individual had a finite loss, because the network's outputs overflow. "
            "Use scaling=standard, a narrower algorithm.start_range, or dtype=float64.",
        )
        genome = snapshot.progress["champion"].copy()
        return Model(
            self.topology,
            genome,
            self.input_scaling,
            self.target_scaling,
            self.classes,
            features=self.features,
        )

    def _columns(self, rows: Rows) -> Columns:
        inputs = self.input_scaling.to_network(rows.inputs)
        if self.classes:
            targets = (rows.targets == np.arange(len(self.classes))).astype(np.float64)
        else:
            targets = self.target_scaling.to_network(rows.targets)
        weights = np.broadcast_to(self._weights(rows.targets, targets.size), targets.shape)
        self._check_range(inputs, targets, weights)
        return tuple(each.T.astype(self.dtype, order="C") for each in (inputs, targets, weights))  # type: ignore[return-value]

    def _weights(self, actual: np.ndarray, cells: int) -> np.ndarray | float:
        """Weights that put the loss in the user's units.

        Several targets share one unit, so that each counts alike however large its numbers are.
        """
        scale = self.target_scaling.scale
        if self.loss == "mape":
            known = actual != 0
            require(known.any(), "loss=mape divides by the targets, and all are 0. Use loss=mae.")
            return known * 100 * scale / np.where(known, np.abs(actual), 1) / known.sum()
        if self.loss in SOFTMAX_LOSSES:
            return 1 / len(actual)
        return float(np.mean(scale ** (2 if self.loss == "mse" else 1))) / cells

    def _check_range(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        most = float(np.finfo(self.dtype).max) / 1e4  # room for a poor network's errors
        sizes = (np.abs(inputs).max(), np.square(targets).max(), weights.sum(), 1 / weights.max())
        remedy = "Use dtype=float64" if self.dtype == np.float32 else "Change their unit"
        require(
            all(size < most for size in sizes),
            f"The data's numbers are too large or too small for {self.dtype}. {remedy}.",
        )


@dataclass(frozen=True)
class Run:
    """One evolution to be done, from the start or from where it was `saved`."""

    data: Prepared
    settings: Settings
    saved: Snapshot | None = None

    @cached_property
    def shape(self) -> Hashable:
        """Runs of one shape can be a pack. None is padded to more than twice its training rows."""
        data = self.data
        lengths = (data.train[0].shape[1].bit_length(), data.validation is None)
        # A user's loss has no weights to hide padding, and known genomes start a whole pack.
        alone = data if data.own_loss or data.known is not None else None
        return (self.settings.shape(), data.topology, data.loss, lengths, alone, self.saved is None)


def start(runs: Sequence[Run], known: np.ndarray | None = None) -> Evolution:
    """The evolution of runs that have one `shape`."""
    first = runs[0]
    device = choose_device(first.settings.device)
    datasets = {data: index for index, data in enumerate(dict.fromkeys(run.data for run in runs))}
    validation = [data.validation for data in datasets if data.validation]
    task = Task(
        first.data.topology,
        first.data.loss,
        _patterns([data.train for data in datasets], device),
        _patterns(validation, device) if validation else None,
        first.data.own_loss,
    )
    known = first.data.known if known is None else known
    return Evolution(
        task,
        [run.settings for run in runs],
        dataset=[datasets[run.data] for run in runs],
        known=None if known is None else torch.tensor(known).to(task.train.inputs),
        saved=[run.saved for run in runs if run.saved] or None,
    )


def _patterns(datasets: Sequence[Columns], device: torch.device) -> Patterns:
    longest = max(inputs.shape[1] for inputs, _, _ in datasets)

    def stacked(parts: Sequence[np.ndarray], padding: str) -> torch.Tensor:
        padded = [np.pad(part, ((0, 0), (0, longest - part.shape[1])), padding) for part in parts]  # type: ignore[call-overload]
        return torch.from_numpy(np.stack(padded)).to(device)

    inputs, targets, weights = zip(*datasets, strict=True)
    return Patterns(stacked(inputs, "edge"), stacked(targets, "edge"), stacked(weights, "constant"))


def _topology(network: Network, inputs: int, outputs: int) -> Topology:
    if isinstance(network, TorchModule):
        return ModuleTopology(network.module, inputs, outputs)
    sizes = network.layers(inputs, outputs)
    return Topology(sizes, network.activation, network.output, network.bias)


def _loss(settings: Settings, topology: Topology, *, classify: bool) -> str:
    loss = settings.loss if isinstance(settings.loss, str) else "auto"
    if loss == "auto":
        return "cross_entropy" if classify and topology.output == "identity" else "mse"
    require(
        classify or loss != "cross_entropy",
        "loss=cross_entropy needs classes as targets. Set problem.task=classification, "
        "or use loss=mse.",
    )
    require(
        not classify or loss != "mape",
        "loss=mape needs numbers as targets, not classes. Use loss=cross_entropy.",
    )
    return loss
