"""Columns of data frames and Parquet files as cells: numbers, categories, or else text."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def to_arrow(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:  # objects of several types
        return pa.array(values.astype("string"), from_pandas=True)


def as_cells(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_decimal(array.type) or pa.types.is_float16(array.type):
        return array.cast(pa.float64())
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_dictionary)
    if any(is_type(array.type) for is_type in kept):
        return array
    try:
        return pc.utf8_trim_whitespace(array.cast(pa.string()))
    except pa.ArrowException:  # lists, records and bytes
        return pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
