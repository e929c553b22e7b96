"""What every benchmark shares: its arguments, a Markdown table, and a JSON file of results."""

import argparse
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import neuroevo
from neuroevo.bench import machine

RESULTS = Path(__file__).parent / "results"
_unsaved: dict[str, Any] = {}


def arguments(doc: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder for the JSON file")
    return parser


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] + ["---:"] * (len(header) - 1), *rows)
    return "".join(f"| {' | '.join(map(plain, line))} |\n" for line in lines)


def show(header: Sequence[str], rows: Iterable[Sequence[object]], name: str = "") -> None:
    """Print a table. One with a `name` is also saved with the next results, for the manual."""
    table = markdown(header, rows)
    print(table, flush=True)
    if name:
        _unsaved.setdefault("tables", {})[name] = table


def headline(family: str, ratio: float) -> None:
    """Save with the next results how many times as fast as the fastest peer a family is."""
    _unsaved["speed"] = {family: ratio}


def save(
    out: Path, name: str, results: Any, packages: Iterable[str] = (), device: str = "cpu"
) -> None:
    """Write `results` to a file that is named after the benchmark and the hardware."""
    out.mkdir(parents=True, exist_ok=True)
    content = {"machine": machine.describe(packages), "code": _code(), "results": results}
    path_for(out, name, device).write_text(json.dumps(content | _unsaved, indent=1) + "\n")
    _unsaved.clear()


def kept(name: str, key: str, find: Callable[[], Any]) -> Any:
    """What is slow to find and does not follow our speed, such as a peer's accuracy or tuned
    settings. It is found once, and again if results/kept-NAME.json is deleted."""
    path = RESULTS / f"kept-{name}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    if key not in stored:
        stored[key] = find()
        path.write_text(json.dumps(stored, indent=1) + "\n")
    return stored[key]


def path_for(out: Path, name: str, device: str = "cpu") -> Path:
    hardware = machine.describe(())
    chip = hardware["cpu"] if device == "cpu" else hardware["gpus"][0]
    return out / f"{name}-{re.sub(r'[^a-z0-9]+', '-', chip.lower()).strip('-')}.json"


def _code() -> str:
    """A digest of the package's source, which tells whether a result is of today's code."""
    files = sorted(Path(neuroevo.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def plain(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.3g}" if abs(cell) < 999.5 else f"{cell:,.0f}"
