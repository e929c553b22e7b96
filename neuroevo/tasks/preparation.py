"""Examples as the engine wants them: scaled, weighted, and packed side by side."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from neuroevo.errors import require, suggest
from neuroevo.formulas.losses import NORMALISATION
from neuroevo.networks.examples import Examples, Part
from neuroevo.networks.model import Model
from neuroevo.networks.module import ModuleTopology
from neuroevo.networks.population import build
from neuroevo.networks.scaling import fit_inputs, fit_targets, unscaled
from neuroevo.networks.topology import Topology
from neuroevo.settings import Settings
from neuroevo.tasks import Instance, Task
from neuroevo.tasks.linear_start import LinearStart
from neuroevo.tasks.own_loss import OwnLoss, is_of_classes
from neuroevo.tasks.rows import Columns, Rows, side_by_side
from neuroevo.tasks.warm_start import as_seen_by


class Prepared(Instance):
    """Examples under one network, loss, scaling and dtype. Scaling sees the training rows only.

    With `warm_start`, the network, scaling and classes are that model's, and runs start from it.
    """

    no_finite_loss = (
        "No individual had a finite loss, because the network's outputs overflow. "
        "Use scaling=standard, a narrower algorithm.start_range, or dtype=float64."
    )

    def __init__(
        self, examples: Examples, settings: Settings, warm_start: Model | None = None
    ) -> None:
        self.features, self.dtype = examples.features, np.dtype(settings.dtype)
        examples = as_seen_by(warm_start, examples, settings) if warm_start else examples
        (inputs, targets, _), self.classes = examples.train, examples.classes
        require(len(self.classes) != 1, "Classification needs two classes, but there is one class.")
        outputs = len(self.classes) or targets.shape[1]
        with np.errstate(over="ignore", invalid="ignore"):  # _check_range reports it
            if warm_start:
                self.topology, self.known = warm_start.topology, warm_start.genome[None]
                still = (inputs == warm_start.input_scaling.constant).all(0)
                self.input_scaling = warm_start.input_scaling._replace(
                    constant=np.where(still, inputs[0], np.nan)
                )
                self.target_scaling = warm_start.target_scaling
            else:
                self.topology = build(settings.network, inputs.shape[1], outputs)
                self.input_scaling = fit_inputs(inputs, settings)
                self.target_scaling = (
                    unscaled(outputs) if self.classes else fit_targets(targets, settings)
                )
            self.loss = _loss(settings, self.topology, classify=bool(self.classes))
            self._class_weights = self._weights_by_class(settings, examples.train)
            self.train = self._columns(examples.train)
            self.validation = examples.validation and self._columns(examples.validation)
        self.genes, self.validates = self.topology.genes, self.validation is not None
        self.own_loss: OwnLoss | None = None
        self._line: LinearStart | None = None
        self._line_errors: list[np.ndarray] = []  # in training and validation
        if callable(settings.loss):
            require(
                settings.class_weight is None and examples.train.weights is None,
                "Your own loss gets no weights of rows or classes. Weigh them inside it.",
            )
            self.own_loss = OwnLoss(settings.loss, self.target_scaling, bool(self.classes))
        if self.known is None and isinstance(self.topology, ModuleTopology):
            self.known = self.topology.genome[None].double().numpy()
        elif self.known is None and _starts_linear(settings):
            line = LinearStart(self.topology, self.loss, self.train)
            if line.genome is not None:
                self._line = None if self.own_loss else line
                self.known = None if _descends(settings) else line.genome[None]
        require(
            not (self.topology.mixes_rows and settings.batch),
            f"The outputs of {self.topology} depend on other rows, so it needs all of them in "
            "order. Leave batch out.",
        )

    @staticmethod
    def key(settings: Settings) -> Hashable:
        """Settings with the same key prepare the same examples alike."""
        weights, batched = repr(settings.class_weight), bool(settings.batch)
        own = (settings.network, settings.loss, settings.scaling, settings.dtype)
        return (*own, weights, batched, _starts_linear(settings), _descends(settings))

    def shape(self, settings: Settings) -> Hashable:
        """None is padded to more than twice its training rows."""
        # The user's code has no weights to hide padding from it.
        alone = self if self.own_loss or self.topology.mixes_rows else None
        return (
            self.topology,
            self.loss,
            self.train[0].shape[1].bit_length(),
            self.validates,
            alone,
        )

    def work(self, settings: Settings) -> float:
        rows = min(self.train[0].shape[1], settings.batch or math.inf)
        return math.inf if self.own_loss else rows * self.topology.work  # it may use the card

    @classmethod
    def task(cls, instances: Sequence[Self], settings: Settings, device: torch.device) -> Task:
        first, held_out = instances[0], [each.validation for each in instances if each.validation]
        train = side_by_side([each.train for each in instances], device)
        validation = side_by_side(held_out, device) if held_out else None
        task = Rows(first.topology, first.loss, train, validation, first.own_loss, settings.batch)
        return task.with_fast_kernels() if settings.precision == "fast" else task

    def preferred(self, genome: np.ndarray) -> dict[str, Any]:
        line = self._line
        if line is None or self.validation is None:
            return {}
        if not self._line_errors:
            self._line_errors = [line.errors(line.genome, r) for r in (self.train, self.validation)]
        if line.is_beaten_by(genome, self.validation, self._line_errors[1]):
            return {}
        loss, score = (errors.sum() for errors in self._line_errors)
        return {"genome": line.genome, "loss": loss, "validation_loss": score, "best_generation": 0}

    def is_the_line(self, genome: np.ndarray) -> bool:
        line = self._line.genome if self._line else None
        return line is not None and np.array_equal(genome, line)

    def model(self, genome: np.ndarray) -> Model:
        scalings = (self.input_scaling, self.target_scaling)
        softmax = self.loss in NORMALISATION
        return Model(self.topology, genome, *scalings, self.classes, {}, self.features, softmax)

    def _weights_by_class(self, settings: Settings, rows: Part) -> np.ndarray | None:
        given = settings.class_weight
        if given is None:
            return None
        require(
            self.classes, "class_weight needs classes as targets. Set problem.task=classification."
        )
        if not isinstance(given, Mapping):
            totals = np.bincount(
                rows.targets[:, 0].astype(np.intp), rows.weights, len(self.classes)
            )
            return 1 / np.where(totals > 0, totals, np.inf)
        # A config's labels may be numbers where a file's are text.
        places = {key: at for at, label in enumerate(self.classes) for key in (label, str(label))}
        weights = np.ones(len(self.classes))
        for label, weight in given.items():
            place = places.get(label, places.get(str(label)))
            known = list(map(str, self.classes))
            require(
                place is not None, f"class_weight names no class {label}. {suggest(label, known)}"
            )
            weights[place] = weight
        return weights

    def _columns(self, rows: Part) -> Columns:
        inputs = self.input_scaling.to_network(rows.inputs)
        if self.classes:
            targets = (rows.targets == np.arange(len(self.classes))).astype(np.float64)
        else:
            targets = self.target_scaling.to_network(rows.targets)
        weights = np.broadcast_to(self._weights(rows, targets.shape[1]), targets.shape)
        self._check_range(inputs, targets, weights)
        return tuple(each.T.astype(self.dtype, order="C") for each in (inputs, targets, weights))

    def _weights(self, rows: Part, outputs: int) -> np.ndarray:
        """Weights that make the loss a mean in the user's units.

        Several targets share one unit, so that each counts alike however large its numbers are.
        """
        scale, actual = self.target_scaling.scale, rows.targets
        share = np.ones((len(actual), 1)) if rows.weights is None else rows.weights[:, None]
        if self._class_weights is not None:
            share = share * self._class_weights[actual.astype(np.intp)]
        require(share.any(), "Every row has a weight of zero. Give some a positive one.")
        if self.loss == "mape":
            share = share * (actual != 0)
            require(share.any(), "loss=mape divides by the targets, and all are 0. Use loss=mae.")
            return share * 100 * scale / np.where(actual != 0, np.abs(actual), 1) / share.sum()
        if self.loss in NORMALISATION:
            return share / share.sum()
        return share * np.mean(scale ** (2 if self.loss == "mse" else 1)) / (share.sum() * outputs)

    def _check_range(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        most = float(np.finfo(self.dtype).max) / 1e4  # room for a poor network's errors
        sizes = (np.abs(inputs).max(), np.square(targets).max(), weights.sum(), 1 / weights.max())
        remedy = "Use dtype=float64" if self.dtype == np.float32 else "Change their unit"
        require(
            all(size < most for size in sizes),
            f"The data's numbers are too large or too small for {self.dtype}. {remedy}.",
        )


def wants_classes(settings: Settings, examples: Examples) -> bool:
    """Whether the settings make classes of targets that are numbers."""
    if callable(settings.loss):
        return is_of_classes(settings.loss, examples.train.targets, settings.dtype)
    return settings.loss in NORMALISATION or settings.class_weight is not None


def _starts_linear(settings: Settings) -> bool:
    algorithm = settings.algorithm
    return settings.start == "linear" and algorithm.bounds is None and not algorithm.integers


def _descends(settings: Settings) -> bool:
    """Gradients, exact or estimated, find the line themselves, and are slow to leave it."""
    return settings.algorithm.USES_GRADIENTS or settings.algorithm.HOLDS_MEAN_ONLY


def _loss(settings: Settings, topology: Topology, *, classify: bool) -> str:
    loss = settings.loss if isinstance(settings.loss, str) else "auto"
    if loss == "auto":
        return "cross_entropy" if classify and topology.output == "identity" else "mse"
    require(
        classify or loss not in NORMALISATION,
        f"loss={loss} needs classes as targets. Set problem.task=classification, or use loss=mse.",
    )
    require(
        not classify or loss != "mape",
        "loss=mape needs numbers as targets, not classes. Use loss=cross_entropy.",
    )
    return loss
