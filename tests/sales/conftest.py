import pandas as pd
import pytest

from neuroevo.data.tables import ReadOptions
from neuroevo.demand.output import sheets
from neuroevo.demand.sales import Columns, SalesOptions, read_sales
from neuroevo.demand.sales.sources import open_sales


class Reading:
    """What `history.csv` would hold, with a column per product."""

    def __init__(self, catalogue):
        self.catalogue, self.notes = catalogue, " ".join(catalogue.notes)
        history = sheets.history(catalogue).astype({"unique_id": str, "ds": "M8[s]"})
        history["ds"] = history.ds.dt.strftime("%Y-%m-%d")
        self.table = history.pivot(index="ds", columns="unique_id", values="y")

    def __getitem__(self, product):
        return self.table[product].astype(object).where(pd.notna, None).tolist()


@pytest.fixture
def read(tmp_path):
    """Reads a file, its text or a data frame saved as one."""

    def read(source, date_order=None, **keys):
        columns = Columns(**{key: keys.pop(key) for key in vars(Columns()) if key in keys})
        if isinstance(source, pd.DataFrame):
            source = source.to_csv(index=False)
        if isinstance(source, str):
            (tmp_path / "sales.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "sales.csv"
        table = open_sales(source, ReadOptions(date_order=date_order))
        return Reading(read_sales(table, SalesOptions(columns, **keys))[0])

    return read
