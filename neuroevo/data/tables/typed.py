"""Data frames and Arrow arrays as columns of numbers, categories, or else text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neuroevo.data.tables.column import Column, tidy


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """With the index's levels in front, but not row numbers, nor a level that a column repeats."""
    levels = {}
    for number, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(number)
        is_time = isinstance(values, pd.DatetimeIndex | pd.PeriodIndex)
        if name is None and (is_time or frame.index.nlevels > 1):
            is_count = pd.api.types.is_integer_dtype(values)
            name = None if is_count else f"level_{number}"
        if name is not None and name not in frame.columns:
            levels[name] = values.array
    if not levels:
        return frame
    return pd.concat([pd.DataFrame(levels), frame.reset_index(drop=True)], axis=1)


def to_arrow(values: pd.Series) -> pa.Array:
    kinds = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else values
    try:
        if pd.api.types.infer_dtype(kinds) == "period":
            values = pd.PeriodIndex(values).to_timestamp()
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, ValueError):  # objects of several types, or huge ids
        return pa.array(values.astype("string"), from_pandas=True)


def as_column(name: str, array: pa.Array | pa.ChunkedArray, lines: NDArray[np.int64]) -> Column:
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_decimal(array.type):  # as an id it keeps the digits that a float would lose
        text = pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$|(\.\d*[1-9])0+$", r"\1")
        stored = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return Column(tidy(name), text, lines, "row", stored)
    return Column(tidy(name), _cells(array), lines, "row")


def _cells(array: pa.Array) -> pa.Array:
    if pa.types.is_float16(array.type):
        return array.cast(pa.float64())
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary)
    if any(is_type(array.type) for is_type in kept):
        return array
    try:
        return pc.utf8_trim_whitespace(array.cast(pa.string()))
    except pa.ArrowException:  # lists, records and bytes
        return pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
