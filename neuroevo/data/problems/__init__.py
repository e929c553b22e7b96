"""Problems turn a file, or a generated signal, into rows to train on.

NumPy, pandas and Arrow load on first use, so that settings can be checked at once.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo.data.problems.config import AR, Problem, Series, System
from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.errors import UserError, require

if TYPE_CHECKING:
    from neuroevo.data.problems.dataset import Dataset, Schema, Split

__all__ = ["load_for_prediction", "load_problem"]


def load_problem(
    problem: Problem, file: Path | None = None, options: ReadOptions | None = None
) -> "Dataset":
    """The problem's rows, split for training, validation and testing."""
    if isinstance(problem, AR):
        from neuroevo.data.problems.ar import ar_dataset

        require(
            file is None,
            f"problem=ar makes its own signal. To train on {file}, pass problem=series or "
            "problem=table.",
        )
        return ar_dataset(problem)
    if file is None:
        raise UserError(f"problem={problem.name} needs a file, as in: neuroevo train sales.csv")
    table = read_table(file, options)

    from neuroevo.data.problems.series import series_dataset
    from neuroevo.data.problems.system import system_record
    from neuroevo.data.problems.tabular import table_dataset

    if isinstance(problem, System):
        return system_record(problem, table)
    if isinstance(problem, Series):
        return series_dataset(problem, table)
    return table_dataset(problem, table)


def load_for_prediction(
    schema: "Schema",
    file: Path,
    options: ReadOptions | None = None,
    sizes: Mapping[str, float] | None = None,
    horizon: int | None = None,
) -> tuple["Split", list[str]]:
    """A file's rows for a trained model, with NaN for unknown targets, and notes on the file.

    `sizes` has the usual size of each numeric column's training values, where it is known.
    """
    from neuroevo.data.problems.percentages import match_percentages
    from neuroevo.data.problems.series import series_rows
    from neuroevo.data.problems.tabular import table_rows

    table = match_percentages(read_table(file, options, schema.reading), sizes or {})
    if schema.kind == "series":
        return series_rows(schema, table, horizon), table.notes
    return table_rows(schema, table), table.notes
