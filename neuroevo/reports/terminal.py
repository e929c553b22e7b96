"""Results as text."""

import os
import shlex
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

MOST_LAGS, MOST_GENES = 24, 12


def describe_run(result: Mapping[str, Any], out: Path, tensorboard: bool) -> str:
    reason = (
        "" if result["stop_reason"] == "generations" else f", stopped by {result['stop_reason']}"
    )
    lines = [
        *result["notes"],
        f"Evolved {result.get('subject', 'a network')}: "
        f"{result['generations']:,} generations in "
        f"{result['seconds']:.2f} s ({result['backend']} on {result['device']}{reason})."
        + _found(result),
    ]
    if restarts := result.get("restarts"):
        lines.append(f"It converged and started again {restarts:,} time{'s' * (restarts > 1)}.")
    if result["overflows"]:
        lines.append(f"{result['overflows']:,} candidates had no finite loss, and ranked last.")
    lines += ["", _scores(result) if result["metrics"] else _losses(result)]
    if "coefficients" in result:
        lines += ["", _coefficients(result)]
    lines += ["", f"Saved in {shown(out)}"]
    if tensorboard:
        lines.append(f"Curves: tensorboard --logdir {shown(out)}")
    return "\n".join(lines)


def shown(path: Path) -> str:
    """A path to paste into a shell."""
    here = Path.cwd()
    return shlex.quote(os.fspath(path.relative_to(here) if path.is_relative_to(here) else path))


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Aligned columns, of which the first `left` are text."""
    cells = [[number(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"
    return "" if value is None else str(value)


def _found(result: Mapping[str, Any]) -> str:
    if "set" not in result:
        return f" The best is from generation {result['best_generation']:,}."
    kind, count = result["set"]["kind"], result["set"]["solutions"]
    figures = ", ".join(f"{name} {number(value)}" for name, value in result["statistics"].items())
    return (
        f"\n{kind}.csv has {count:,} solution{'s' * (count > 1)}: {figures}. "
        "Below is the best by the first loss."
    )


def _losses(result: Mapping[str, Any]) -> str:
    rows = [(key.replace("_", " "), result[key]) for key in ("loss", "validation_loss")]
    rows += [("evaluations", f"{result['evaluations']:,}")]
    lines = [table([row for row in rows if row[1] is not None])]
    if genome := result.get("genome"):
        more = " …" if len(genome) > MOST_GENES else ""
        lines.append(f"genome: {' '.join(map(number, genome[:MOST_GENES]))}{more}")
    return "\n".join(lines)


def _scores(result: Mapping[str, Any]) -> str:
    """The first metric on every split, and the others on the last."""
    splits = list(result["metrics"])
    last = result["metrics"][splits[-1]]
    titles = {"rmse": "RMSE", "mse": "MSE", "accuracy": "accuracy", "mae": "MAE", "mape": "MAPE %"}
    first, *others = [name for name in titles if name in last]
    columns = [(split, first) for split in splits] + [(splits[-1], name) for name in others]
    if "without_copies" in last:
        columns.insert(len(splits), ("without copies:", first))
    rows = [["", *(f"{split} {titles[name]}" for split, name in columns)]]
    for method, metrics in ({"network": result["metrics"]} | result["baselines"]).items():
        scores = metrics | {"without copies:": metrics[splits[-1]].get("without_copies")}
        cells = (scores[split].get(name, "no rows") for split, name in columns)
        rows.append([method.replace("_", " "), *cells])
    zeros = last.get("mape_left_out")
    return table(rows) + (f"\nMAPE leaves out {zeros:,} actual values of zero." if zeros else "")


def _coefficients(result: Mapping[str, Any]) -> str:
    sources = {"network": "", "least squares": "least_squares_", "true": "true_"}
    columns = {
        name: [f"{value:.4f}" for value in result[f"{prefix}coefficients"][:MOST_LAGS]]
        for name, prefix in sources.items()
        if f"{prefix}coefficients" in result
    }
    rows = [(lag, *values) for lag, values in enumerate(zip_longest(*columns.values()), start=1)]
    return table([("lag", *columns), *rows])
