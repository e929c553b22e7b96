"""The rows to learn from, checked and in one form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo.errors import UserError, require


class Part(NamedTuple):
    inputs: np.ndarray  # float64 [rows, features]
    targets: np.ndarray  # float64 [rows, targets], or one column of indices into the classes
    weights: np.ndarray | None = None  # of the rows


@dataclass(frozen=True, eq=False)
class Examples:
    train: Part
    validation: Part | None = None
    classes: tuple[Any, ...] = ()  # empty for regression
    features: tuple[str, ...] = ()  # the inputs' names, if they came in a data frame
    target_dtype: Any = np.float64  # as they were given

    @classmethod
    def from_arrays(cls, train: Sequence[Any], validation: Sequence[Any] | None = None) -> Self:
        """From inputs, targets and perhaps rows' weights. Text and booleans are classes."""
        require(
            validation is None or (isinstance(validation, Sequence) and len(validation) in (2, 3)),
            "validation takes (inputs, targets), or (inputs, targets, weights).",
        )
        given = [train] if validation is None else [train, validation]
        targets = [_as_array(each[1], "targets") for each in given]
        classes: tuple[Any, ...] = ()
        if targets[0].dtype.kind in "bUS" or _holds_text(targets[0]):
            classes, targets = _indexed(targets)
        features = column_names(train[0])
        parts = [
            Part(
                as_matrix(by_name(inputs, features), "inputs"),
                as_matrix(own, "targets"),
                _weights(own.shape[:1], *rest),
            )
            for (inputs, _, *rest), own in zip(given, targets, strict=True)
        ]
        for part in parts:
            require(
                len(part.inputs) == len(part.targets) > 0,
                f"There are {len(part.inputs)} rows of inputs and {len(part.targets)} of targets. "
                "Give one target row for each input row, and at least one.",
            )
        widths = [(part.inputs.shape[1], part.targets.shape[1]) for part in parts]
        require(
            widths[0] == widths[-1],
            f"Training rows have {widths[0]} inputs and targets, but validation rows {widths[-1]}.",
        )
        return cls(
            parts[0], None if validation is None else parts[1], classes, features, targets[0].dtype
        )

    def as_classes(self) -> Self:
        """With each different number of the targets as a class."""
        if self.classes:
            return self
        parts = [self.train, *([self.validation] if self.validation else [])]
        classes, indices = _indexed([part.targets.astype(self.target_dtype) for part in parts])
        train, *held_out = (
            part._replace(targets=own[:, None].astype(np.float64))
            for part, own in zip(parts, indices, strict=True)
        )
        return replace(
            self, train=train, validation=held_out[0] if held_out else None, classes=classes
        )


def by_name(inputs: Any, features: tuple[str, ...]) -> Any:
    """A data frame's columns in the order of `features`. Anything else goes by position."""
    columns = tuple(getattr(inputs, "columns", features))
    if not features or columns == features:
        return inputs
    for name in features:
        require(name in columns, f"The inputs have no column {name}, which the model needs.")
    return inputs[list(features)]


def by_stored_name(values: Any, names: Sequence[str]) -> Any:
    """Likewise for a file's columns, in any case. A frame with none of them goes by position."""
    columns = tuple(getattr(values, "columns", ()))
    spelt = {str(column).casefold(): column for column in columns}
    names = [name if name in columns else spelt.get(name.casefold(), name) for name in names]
    return values if set(names).isdisjoint(columns) else by_name(values, tuple(names))


def column_names(values: Any) -> tuple[str, ...]:
    """Of a data frame, if they are text."""
    names = tuple(getattr(values, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else ()


def as_matrix(values: ArrayLike, name: str) -> np.ndarray:
    """Finite float64 `[rows, columns]`. One dimension is taken as one column."""
    array = _as_array(values, name)
    try:
        matrix = array.astype(
            np.float64, casting="unsafe" if array.dtype == object else "same_kind", copy=False
        )
    except (TypeError, ValueError) as error:
        raise UserError(f"The {name} must be real numbers: {error}.") from None
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    require(
        matrix.ndim == 2 and matrix.shape[1] > 0,
        f"The {name} must be [rows, columns], but their shape is {matrix.shape}.",
    )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise UserError(
            f"The {name} hold {matrix[row, column]} at row {row}, column {column}. "
            "Fill it in or leave the row out."
        )
    return matrix


def _as_array(values: ArrayLike, name: str) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return values.numpy(force=True)
    try:
        return np.asarray(values)
    except ValueError:
        raise UserError(f"The rows of the {name} differ in length.") from None


def _weights(rows: tuple[int, ...], given: Any = None) -> np.ndarray | None:
    if given is None:
        return None
    weights = as_matrix(given, "weights")
    require(
        weights.shape == (*rows, 1) and (weights >= 0).all(),
        "The weights must be numbers of 0 or more, one for each row.",
    )
    return weights[:, 0]


def _holds_text(values: np.ndarray) -> bool:
    return values.dtype == object and any(isinstance(value, str) for value in values.flat)


def _indexed(parts: list[np.ndarray]) -> tuple[tuple[Any, ...], list[np.ndarray]]:
    require(
        all(part.shape[1:] in ((), (1,)) and part.ndim for part in parts),
        "Classification takes one label per row, not several columns.",
    )
    labels = np.concatenate([part.ravel() for part in parts])
    require(
        all(label is not None and label == label for label in labels.tolist()),
        "A row has no label. Fill it in or leave the row out.",
    )
    classes, indices = np.unique(labels, return_inverse=True)
    return tuple(classes.tolist()), np.split(indices, [len(parts[0])])[: len(parts)]
