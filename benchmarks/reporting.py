"""What every benchmark shares: its arguments, a Markdown table, and a JSON file of results."""

import argparse
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from neuroevo.bench import machine

RESULTS = Path(__file__).parent / "results"


def arguments(doc: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder for the JSON file")
    return parser


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] + ["---:"] * (len(header) - 1), *rows):
        print(
            "|",
            " | ".join(f"{c:.3g}" if isinstance(c, float) and c < 1000 else _plain(c) for c in row),
            "|",
        )
    print(flush=True)


def save(
    out: Path, name: str, results: Any, packages: Iterable[str] = (), device: str = "cpu"
) -> None:
    """Write `results` to a file that is named after the benchmark and the hardware."""
    out.mkdir(parents=True, exist_ok=True)
    content = {"machine": machine.describe(packages), "results": results}
    path_for(out, name, device).write_text(json.dumps(content, indent=1) + "\n")


def path_for(out: Path, name: str, device: str = "cpu") -> Path:
    hardware = machine.describe(())
    chip = hardware["cpu"] if device == "cpu" else hardware["gpus"][0]
    return out / f"{name}-{re.sub(r'[^a-z0-9]+', '-', chip.lower()).strip('-')}.json"


def _plain(cell: object) -> str:
    return f"{cell:,.0f}" if isinstance(cell, float) else str(cell)
