"""What the user may say about a table of sales. Importing this needs neither pandas nor NumPy."""

import calendar
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from neuroevo.data.problems.config import column_names
from neuroevo.errors import UserError, require, require_choice

FREQS = ("D", "W", "M", "Q", "Y")
ENDS = ("auto", "common", "own")
MISSING = ("auto", "zero", "unknown")
REPEATS = ("auto", "sum", "last")
CONDITION = re.compile(r"(?s)(.+?)(!?=)(.*)")

Names = Sequence[str] | None


@dataclass(frozen=True)
class Columns:
    """Each is a name or a list of names. None finds them from the table, and [] means none."""

    id: Names = None
    time: Names = None
    value: Names = None  # with none, each row is one unit sold
    known: Names = None  # inputs known in advance, which are never taken unasked
    stockout: Names = None
    name: Names = None  # shown beside the id
    group: Names = None  # each gives totals

    def __post_init__(self) -> None:
        for key in fields(self):
            names = column_names(f"columns.{key.name}", getattr(self, key.name), may_be_empty=True)
            object.__setattr__(self, key.name, names)

    def named(self) -> list[str]:
        """Those with a part of their own. A name or a group may be a part of the id too."""
        parts = self.id, self.time, self.value, self.known, self.stockout
        return [name for names in parts for name in names or ()]


@dataclass(frozen=True)
class SalesOptions:
    columns: Columns = field(default_factory=Columns)
    freq: str | None = None
    until: str | None = None
    ends: str = "auto"
    missing: str = "auto"
    repeats: str = "auto"
    where: Any = None  # conditions such as Type=Sale, or a mapping; [] vouches for every row
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.freq is not None:
            object.__setattr__(self, "freq", str(self.freq).upper())
            require(self.freq in FREQS, f"freq={self.freq} must be one of {', '.join(FREQS)}.")
        require_choice("ends", self.ends, ENDS)
        require_choice("missing", self.missing, MISSING)
        require_choice("repeats", self.repeats, REPEATS)
        if self.until is not None:
            object.__setattr__(self, "until", str(_last_day(str(self.until))))
        if self.where is not None:
            object.__setattr__(self, "where", _conditions(self.where))
        if self.timezone is not None:
            try:
                ZoneInfo(str(self.timezone))
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise UserError(
                    f"timezone={self.timezone} is not known. Name one such as Europe/Berlin or UTC."
                ) from None


def _conditions(where: Any) -> tuple[str, ...]:
    def each(items: Any) -> Sequence[Any]:
        return list(items) if isinstance(items, list | tuple | set) else [items]

    if isinstance(where, Mapping):
        where = [f"{name}={value}" for name, values in where.items() for value in each(values)]
    require(
        all(isinstance(item, str) and CONDITION.fullmatch(item) for item in each(where)),
        f"where={where} must name a column and a value, as in where=Type=Sale or "
        "'where=[Type=Sale,Store!=3]'.",
    )
    return tuple(each(where))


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
