"""How far predictions are from what happened, in the user's units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.data.problems.dataset import Dataset


def metrics_by_split(outputs: Mapping[str, np.ndarray], dataset: Dataset) -> dict[str, Any]:
    """`outputs` holds each split's predicted targets, or its scores for each class."""
    schema, splits = dataset.schema, dataset.splits
    is_binary = all((split.targets == (split.targets > 0)).all() for split in splits.values())

    def measure(predicted: np.ndarray, actual: np.ndarray) -> dict[str, Any]:
        if schema.classes:
            return {"accuracy": float(np.mean(predicted.argmax(1) == actual[:, 0]))}
        scores = errors(predicted, actual)
        if is_binary:
            scores["accuracy"] = float(np.mean((predicted >= 0.5) == actual))
        if len(schema.targets) > 1:
            each = map(errors, predicted.T, actual.T)
            scores["targets"] = dict(zip(schema.targets, each, strict=True))
        return scores

    metrics = {name: measure(outputs[name], split.targets) for name, split in splits.items()}
    if dataset.copied is not None:
        new = ~dataset.copied
        scores = measure(outputs["test"][new], splits["test"].targets[new]) if new.any() else {}
        metrics["test"]["without_copies"] = {"rows": int(new.sum())} | scores
    return metrics


def errors(predicted: np.ndarray, actual: np.ndarray) -> dict[str, Any]:
    misses, left_out = np.abs(predicted - actual), int(np.count_nonzero(actual == 0))
    with np.errstate(over="ignore"):
        return {
            "mse": float(np.square(misses).sum() / misses.size),
            "mae": float(misses.sum() / misses.size),
            "mape": float(mape(predicted, actual)) if left_out < actual.size else None,
            "mape_left_out": left_out,
        }


def mape(
    predicted: np.ndarray, actual: np.ndarray, axis: int | tuple[int, ...] | None = None
) -> np.ndarray:
    """In percent, without zero actuals and unknown values. NaN where that leaves none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.abs((predicted - actual) / actual)
        known = (actual != 0) & ~np.isnan(shares)
        return 100 * (shares.sum(axis, where=known) / known.sum(axis))
