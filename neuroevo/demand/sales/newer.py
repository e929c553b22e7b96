"""What a model remembers of its sales, and newer sales read in the same way."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from neuroevo.data.tables import ReadOptions
from neuroevo.data.tables.table import Table
from neuroevo.demand.catalogue import Catalogue, Doubt
from neuroevo.demand.periods import NAMES
from neuroevo.demand.sales import Columns, SalesOptions, read_sales
from neuroevo.demand.wording import counted
from neuroevo.errors import require

_LAYOUT = ("id", "time", "value")
_HISTORY = {"D": 56, "W": 52, "M": 12, "Q": 8, "Y": 5}  # periods that a forecast draws on at least


def remembered(file: ReadOptions, sales: SalesOptions, catalogue: Catalogue) -> dict[str, Any]:
    """A model's `reading`."""
    extent = {"periods": catalogue.periods, "products": len(catalogue.ids)}
    return {"file": asdict(file), "sales": asdict(sales), "extent": extent}


def file_options(reading: Mapping[str, Any], given: Mapping[str, Any]) -> ReadOptions:
    own = {key: given[key] for key in vars(ReadOptions()) if key in given}
    return ReadOptions(**reading.get("file", {}) | own)


def read_newer(
    table: Table, reading: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[Catalogue, SalesOptions]:
    """With the model's options, but for what is `given`. Columns that are gone are found anew."""
    stored = reading["sales"] | {"until": None}
    columns = vars(Columns(**stored.pop("columns")))
    for keys in (_LAYOUT, ("name",), ("group",)):
        if not all(name in table for key in keys for name in columns[key] or ()):
            columns |= dict.fromkeys(keys)
    columns = {key: given.get(f"columns.{key}", names) for key, names in columns.items()}
    stored |= {key: given[key] for key in vars(SalesOptions()) if key in given}
    catalogue, options = read_sales(table, SalesOptions(Columns(**columns), **stored))

    extent = reading.get("extent", {})  # which the first version did not store
    needed = _HISTORY[catalogue.freq]
    if catalogue.periods < min(needed, extent.get("periods", needed)):
        lack = (
            f"The history is missing: {table.source} has only "
            f"{counted(catalogue.periods, NAMES[catalogue.freq])}, and the model keeps no sales. "
            "Give the earlier ones too."
        )
        require(not extent, lack)
        catalogue.notes.append(Doubt(lack))
    if len(catalogue.ids) < extent.get("products", 0):
        catalogue.notes.append(
            Doubt(
                f"The model was fitted on {extent['products']:,} products, and {table.source} has "
                f"{len(catalogue.ids):,}. One with no rows gets no forecast."
            )
        )
    return catalogue, options
