"""What the user may say about a file. Importing this needs neither pandas nor NumPy."""

from dataclasses import dataclass

from neuroevo.errors import UserError, require, require_choice

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
DECIMALS = {"point": ".", "comma": ","}
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is found from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        for key, choices in (
            ("separator", SEPARATORS),
            ("decimal", DECIMALS),
            ("date_order", DATE_ORDERS),
        ):
            if getattr(self, key) is not None:
                require_choice(key, getattr(self, key), choices)
        require(
            self.sheet is None or type(self.sheet) in (str, int),
            f"sheet={self.sheet} must be a sheet's name, or its number from 1.",
        )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError):
                raise UserError(
                    f"encoding={self.encoding} is not known. Try utf-8, utf-16 or cp1252."
                ) from None


@dataclass(frozen=True)
class Reading:
    """How a model's own file was read. It settles whatever a newer file leaves open."""

    encoding: str | None = None
    separator: str | None = None  # the mark itself, as is `decimal`
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    columns: tuple[str, ...] = ()  # that a newer file must have, and so mark its header
    percents: tuple[str, ...] = ()  # columns that were written as 13%
