"""A benchmark's rows, printed as a Markdown table and kept as JSON."""

import json
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def publish(name: str, rows: dict[str, dict[str, Any]]) -> None:
    """Rows from earlier calls stay, so that a long benchmark can be run in parts."""
    path = RESULTS / f"{name}.json"
    rows = (json.loads(path.read_text()) if path.exists() else {}) | rows
    RESULTS.mkdir(exist_ok=True)
    path.write_text(json.dumps(rows, indent=1) + "\n")
    columns = list(next(iter(rows.values())))
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for label, row in rows.items():
        print(f"| {label} | {' | '.join(_cell(row[column]) for column in columns)} |")


def _cell(value: Any) -> str:
    return f"{value:,g}" if isinstance(value, float) else str(value)
