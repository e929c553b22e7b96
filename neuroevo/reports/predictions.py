"""`predictions.csv`: a row's label, its split, and each target as it was and as predicted."""

import math
from collections.abc import Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from neuroevo.data.problems.dataset import Schema, Split
from neuroevo.reports.spreadsheet import as_text, to_csv


class Predictions(NamedTuple):
    """Values are `[targets, rows]`: numbers, or indices into the classes."""

    labels: np.ndarray
    splits: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


def predictions_csv(
    schema: Schema,
    splits: Mapping[str, Split],
    outputs: Mapping[str, np.ndarray],
    probabilities: np.ndarray | None = None,
    template: str | None = None,
) -> str:
    """If the only split has no name, there is no split column, and may be `probabilities`."""
    quoted = [to_csv([[as_text(name), ""]]).removesuffix(",\n") for name in schema.classes]
    predicted = np.concatenate([outputs[name] for name in splits])
    if schema.classes:
        predicted = predicted.argmax(1)[:, None]
    columns = [_cells(values, quoted) for values in predicted.T]
    columns += [] if probabilities is None else probabilities.T.tolist()
    template = template or predictions_template(schema, splits, probabilities is not None)
    return template % tuple(chain.from_iterable(zip(*columns, strict=True)))


def predictions_template(
    schema: Schema, splits: Mapping[str, Split], with_probabilities: bool = False
) -> str:
    """The text that is the same for any model, with %s for each cell that is not."""
    suffixes = [f"_{name}" for name in schema.targets] if len(schema.targets) > 1 else [""]
    header = ["row" if schema.kind == "table" else "period", *(["split"] if any(splits) else [])]
    header += [f"{side}{suffix}" for suffix in suffixes for side in ("actual", "predicted")]
    chances = schema.classes if with_probabilities else ()
    header += [f"probability_{name}" for name in chances]
    parts, classes = [to_csv([header]).replace("%", "%%")], list(map(_literal, schema.classes))
    for name, split in splits.items():
        columns: list[Any] = [map(_literal, split.labels), *([repeat(name)] if name else [])]
        for actual in split.targets.T:
            columns += [_cells(actual, classes), repeat("%s")]
        parts.append(to_csv(zip(*columns, *[repeat("%s")] * len(chances), strict=False)))
    return "".join(parts)


def read_predictions(path: Path, schema: Schema) -> Predictions:
    index = {as_text(name): number for number, name in enumerate(schema.classes)}
    value = index.__getitem__ if schema.classes else lambda cell: float(cell or "nan")
    count = 2 * len(schema.targets)
    rows = np.loadtxt(
        path,
        [("label", object), ("split", "U10"), ("values", int if index else float, (count,))],
        converters=dict.fromkeys(range(2, 2 + count), value),
        delimiter=",",
        quotechar='"',
        comments=None,
        skiprows=1,
        ndmin=1,
        encoding="utf-8",
    )
    if not len(rows):
        raise ValueError("no rows")
    values = rows["values"].T
    return Predictions(rows["label"], rows["split"], values[::2], values[1::2])


def _literal(cell: str) -> str:
    return as_text(cell).replace("%", "%%")


def _cells(values: np.ndarray, names: list[str]) -> list[Any]:
    if not names and len(values) and np.isfinite(values).all():
        # As repr, in a tenth of the time.
        return orjson.dumps(values.tolist()).decode()[1:-1].split(",")
    return [
        "" if math.isnan(value) else names[int(value)] if names else value
        for value in values.tolist()
    ]
