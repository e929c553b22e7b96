"""From a table of sales, in any of its usual layouts, to a catalogue. pandas loads on first use."""

from dataclasses import replace
from typing import TYPE_CHECKING

from neuroevo.demand.sales.options import Columns, SalesOptions

if TYPE_CHECKING:
    from neuroevo.data.tables.table import Table
    from neuroevo.demand.catalogue import Catalogue

__all__ = ["Columns", "SalesOptions", "read_sales"]


def read_sales(table: "Table", options: SalesOptions) -> tuple["Catalogue", SalesOptions]:
    """The catalogue, and the options that read newer sales in the same way."""
    from neuroevo.demand.sales.assembly import assemble
    from neuroevo.demand.sales.layouts import read_entries
    from neuroevo.demand.sales.sources import filtered

    if options.where:
        table = filtered(table, options.where)
    entries, columns = read_entries(table, options)
    catalogue = assemble(entries, options, table.notes)
    return catalogue, replace(options, columns=columns, freq=catalogue.freq, until=None)
