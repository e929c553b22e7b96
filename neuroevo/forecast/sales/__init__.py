"""From a table of sales, in any of its usual layouts, to a catalogue. pandas loads on first use."""

from typing import TYPE_CHECKING

from neuroevo.forecast.sales.options import Columns, SalesOptions

if TYPE_CHECKING:
    from neuroevo.forecast.catalogue import Catalogue
    from neuroevo.tables.table import Table

__all__ = ["Columns", "SalesOptions", "read_sales"]


def read_sales(table: "Table", options: SalesOptions) -> tuple["Catalogue", SalesOptions]:
    """The catalogue, and the options that read newer sales in the same way."""
    from neuroevo.forecast.sales.assembly import assemble
    from neuroevo.forecast.sales.layouts import read_entries

    entries, columns = read_entries(table, options.columns)
    catalogue = assemble(entries, options, table.notes)
    return catalogue, SalesOptions(columns, catalogue.freq, ends=options.ends)
