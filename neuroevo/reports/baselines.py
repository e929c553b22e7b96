"""The simple methods that a network has to beat, fitted on the same training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.data.problems.dataset import Dataset
from neuroevo.reports.metrics import metrics_by_split


class Baselines:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._train = dataset.splits["train"]
        self._lines: dict[bool, tuple[np.ndarray, np.ndarray]] = {}
        self._metrics: dict[bool, dict[str, Any]] = {}

    def least_squares(self, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients `[targets, inputs]` and intercepts. Classes are fitted as indicators."""
        if intercept not in self._lines:
            inputs, targets = self._train.inputs, self._targets()
            # Centred and of one size, no column is lost beside another in the solver's rounding.
            centre, level = inputs.mean(0) * intercept, targets.mean(0) * intercept
            size = np.abs(inputs).max(0).clip(min=np.finfo(float).tiny)
            solution = np.linalg.lstsq((inputs - centre) / size, targets - level)[0]
            coefficients = solution.T / size
            self._lines[intercept] = coefficients, level - coefficients @ centre
        return self._lines[intercept]

    def metrics(self, intercept: bool) -> dict[str, Any]:
        """By method, and then by split."""
        if intercept not in self._metrics:
            splits = self._dataset.splits.items()
            self._metrics[intercept] = {
                name: metrics_by_split(
                    {key: method(rows.inputs) for key, rows in splits}, self._dataset
                )
                for name, method in self._methods(intercept).items()
            }
        return self._metrics[intercept]

    def _methods(self, intercept: bool) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        schema, mean = self._dataset.schema, self._targets().mean(0)
        coefficients, intercepts = self.least_squares(intercept)
        methods: dict[str, Callable[[np.ndarray], np.ndarray]] = {
            "least_squares": lambda inputs: inputs @ coefficients.T + intercepts
        }
        if schema.kind == "series":
            methods["last_value"] = lambda inputs: inputs[:, :1]
        constant = "commonest_class" if schema.classes else "mean"
        return methods | {constant: lambda inputs: np.tile(mean, (len(inputs), 1))}

    def _targets(self) -> np.ndarray:
        classes = len(self._dataset.schema.classes)
        targets = self._train.targets
        return (targets == np.arange(classes)).astype(float) if classes else targets
