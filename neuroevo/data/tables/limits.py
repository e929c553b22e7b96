"""The largest tables that are read."""

from neuroevo.errors import require

MAX_FILE_BYTES = 10**9
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 50_000_000, 50_000, 300_000_000
MAX_SHEET_CELLS = 50_000_000


def require_shape(source: str, rows: int, columns: int) -> None:
    for what, count, most in (
        ("rows", rows, MAX_ROWS),
        ("columns", columns, MAX_COLUMNS),
        ("cells", rows * columns, MAX_CELLS),
    ):
        require(
            count <= most,
            f"{source} has {count:,} {what}, over the limit of {most:,}. Use a part of it.",
        )
