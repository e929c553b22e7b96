"""What the user may say about a table of sales. Importing this needs neither pandas nor NumPy."""

import calendar
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, Self

from neuroevo.data.problems.config import column_names
from neuroevo.errors import UserError, require, require_choice

FREQS = ("D", "W", "M", "Q", "Y")
ENDS = ("auto", "common", "own")
_LAYOUT = ("id", "time", "value")

Names = Sequence[str] | None


@dataclass(frozen=True)
class Columns:
    """Each is a name or a list of names. None finds them from the table, and [] means none."""

    id: Names = None
    time: Names = None
    value: Names = None  # with none, each row is one unit sold
    known: Names = None  # inputs known in advance, which are never taken unasked
    stockout: Names = None

    def __post_init__(self) -> None:
        for key in fields(self):
            names = column_names(f"columns.{key.name}", getattr(self, key.name), may_be_empty=True)
            object.__setattr__(self, key.name, names)

    def named(self) -> list[str]:
        return [name for key in fields(self) for name in getattr(self, key.name) or ()]


@dataclass(frozen=True)
class SalesOptions:
    columns: Columns = field(default_factory=Columns)
    freq: str | None = None
    until: str | None = None
    ends: str = "auto"

    def __post_init__(self) -> None:
        if self.freq is not None:
            object.__setattr__(self, "freq", str(self.freq).upper())
            require(self.freq in FREQS, f"freq={self.freq} must be one of {', '.join(FREQS)}.")
        require_choice("ends", self.ends, ENDS)
        if self.until is not None:
            object.__setattr__(self, "until", str(_last_day(str(self.until))))

    @classmethod
    def for_newer(
        cls, stored: Mapping[str, Any], table: Container[str], given: Mapping[str, Any]
    ) -> Self:
        """A model's options with what is `given`. Columns that the table lacks are found anew."""
        columns = dict(stored["columns"])
        if not all(name in table for key in _LAYOUT for name in columns[key] or ()):
            columns |= dict.fromkeys(_LAYOUT)
        columns = {key: given.get(f"columns.{key}", names) for key, names in columns.items()}
        ends = given.get("ends", stored["ends"])
        return cls(Columns(**columns), stored["freq"], given.get("until"), ends)


def _last_day(until: str) -> date:
    """A year or a month counts to its end."""
    try:
        if parts := re.fullmatch(r"(\d{4})(?:-(\d\d?))?", until):
            year, month = int(parts[1]), int(parts[2] or 12)
            return date(year, month, calendar.monthrange(year, month)[1])
        return date.fromisoformat(until.removesuffix(" 00:00:00"))
    except ValueError:
        raise UserError(
            f"until={until} must be a date such as 2024-01-31, a month such as 2024-01, or a year."
        ) from None
