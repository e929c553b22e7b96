"""A table as a regression or a classification problem."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neuroevo.data.problems import config, splitting
from neuroevo.data.problems.dataset import Dataset, Schema, Split, require_size
from neuroevo.data.problems.encoding import (
    MAX_CATEGORIES,
    category_indices,
    encode_inputs,
    feature_names,
    find_categories,
    fit_inputs,
)
from neuroevo.data.tables.column import NO_VALUE, matches
from neuroevo.data.tables.table import Table
from neuroevo.errors import UserError, require

# Among class names, None, NA and - may be real answers.
_NO_CLASS = r"(?i)^(|nan|null|#?n/a|\?)$"
_FEW_VALUES = 10


def table_dataset(problem: config.Table, table: Table) -> Dataset:
    if not problem.target:
        raise UserError(ask_for_target(table))
    targets = _resolve(table, problem.target)
    reserved = targets + _resolve(table, [*filter(None, (problem.split_column, problem.weight))])
    inputs = _resolve(table, problem.inputs or [n for n in table.names if n not in reserved])
    for name in reserved:
        require(
            (reserved + inputs).count(name) == 1,
            f"Column {name} can be only one of a target, an input, the split and the weight.",
        )
    require_size(len(table), len(inputs), "choose columns with problem.inputs=[a,b]")

    classes = _classes(table, targets, problem.task)
    values = _targets(table, targets, classes)
    rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    require(len(rows), f"No row of {table.source} has a value for {' and '.join(targets)}.")
    if len(rows) < len(table):
        table.note(f"Rows with no target are left out: {len(table) - len(rows):,}.")
    values = values[rows]
    if problem.task == "auto" and not classes:
        _note_possible_classes(table, targets, values)

    if problem.split_column:
        parts = splitting.from_column(table.column(problem.split_column, rows))
    else:
        groups = values[:, 0].astype(np.intp) if classes else np.zeros(len(rows), np.intp)
        parts = splitting.shuffled(groups, problem.validation, problem.test, problem.seed)
    if classes and (unseen := np.setdiff1d(values, values[parts == 0])).size:
        table.note(f"No training row has the class {classes[int(unseen[0])]}.")

    columns = fit_inputs(table, inputs, rows[parts == 0], chosen=problem.inputs is not None)
    numeric = [c.name for c in columns if not c.categories] + ([] if classes else [*targets])
    labels = table.lines[rows].astype(str).tolist()
    split = Split(
        encode_inputs(table, columns, rows), values, labels, _weights(table, problem.weight, rows)
    )
    reading = table.reading([column.name for column in columns], numeric)
    features = feature_names(columns)
    schema = Schema("table", features, targets, classes, columns=columns, reading=reading)
    copied = _copied_test_rows(table, split, parts)
    return Dataset(schema, splitting.divide(split, parts), table.notes, copied=copied)


def table_rows(schema: Schema, table: Table) -> Split:
    inputs = encode_inputs(table, schema.columns)
    targets = _targets(table, schema.targets, schema.classes)
    return Split(inputs, targets, table.lines.astype(str).tolist())


def ask_for_target(table: Table) -> str:
    return (
        f"Name the column to predict with problem.target=NAME. The columns of {table.source} "
        f"are {', '.join(table.names[:40])}."
    )


def _resolve(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(table.column(name).name for name in names))


def _weights(table: Table, name: str | None, rows: NDArray[np.intp]) -> NDArray[np.float64] | None:
    if name is None:
        return None
    weights = table.numbers(name)[rows]
    if len(wrong := table.lines[rows][~(weights >= 0)]):
        raise UserError(f"Line {wrong[0]} needs a weight of 0 or more in column {name}.")
    return weights


def _classes(table: Table, targets: tuple[str, ...], task: str) -> tuple[str, ...]:
    """The class names; none for regression."""
    texts = [name for name in targets if table.kind(name) == "text"]
    if task == "regression" or (task == "auto" and not texts):
        return ()
    name = (texts or targets)[0]
    require(
        len(targets) == 1,
        f"Classes are predicted one column at a time. Pass problem.target={name} alone.",
    )
    column = table.column(name)
    column = column.take(~matches(column.text, _NO_CLASS if texts else NO_VALUE))
    distinct = len(column.text.unique())
    require(
        distinct <= min(MAX_CATEGORIES, max(len(column.lines) / 2, 10)),
        f"Column {name} has {distinct:,} different values in {len(column.lines):,} rows, too "
        "many for classes. Choose another target, or pass problem.task=regression.",
    )
    classes = find_categories(column)
    require(len(classes) > 1, f"Column {name} needs at least two classes to tell apart.")
    table.note(f"{name} has {len(classes)} classes: {', '.join(classes[:10])}.")
    return classes


def _note_possible_classes(table: Table, targets: Sequence[str], values: NDArray) -> None:
    for name, column in zip(targets, values.T, strict=True):
        distinct = pd.unique(column)
        if 1 < len(distinct) <= min(_FEW_VALUES, len(column) / 2) and (distinct % 1 == 0).all():
            table.note(
                f"{name} holds only {', '.join(f'{value:.0f}' for value in sorted(distinct))}, and "
                "is predicted as a number. If these are classes, pass problem.task=classification."
            )


def _copied_test_rows(
    table: Table, rows: Split, parts: splitting.Parts
) -> NDArray[np.bool_] | None:
    """Which test rows have the inputs and targets of a training row; None if none has."""
    inputs, targets = (
        pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False).to_numpy()
        for matrix in (rows.inputs, rows.targets)
    )
    hashes = pd.Series(3 * inputs + targets)
    copied = hashes[parts == 2].isin(hashes[parts == 0]).to_numpy()
    if not copied.any():
        return None
    table.note(
        f"{copied.sum():,} of the {len(copied):,} test rows have a copy among the training rows. "
        + (
            "So the test says nothing about new rows: delete the repeats, or keep them together "
            "with problem.split_column."
            if copied.all()
            else "The error on the others stands beside the test error."
        )
    )
    return copied


def _targets(table: Table, names: Sequence[str], classes: Sequence[str]) -> NDArray[np.float64]:
    """[rows, outputs], with NaN where a cell or a whole column is absent."""
    targets = np.full((len(table), len(names)), np.nan)
    for output, name in enumerate(names):
        if name not in table:
            continue
        if classes:
            index = category_indices(table, name, classes)
            targets[:, output] = np.where(index < 0, np.nan, index)
        else:
            targets[:, output] = table.numbers(name)
    return targets
