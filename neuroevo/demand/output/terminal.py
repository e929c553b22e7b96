"""A forecast's or an order's result as text."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuroevo.demand.wording import counted
from neuroevo.reports.terminal import shown, table

_ERRORS = {"wape": "WAPE %", "mase": "MASE", "mape": "MAPE %", "mse": "MSE", "bias": "bias %"}


def describe_forecast(result: Mapping[str, Any], out: Path) -> str:
    lines = _lead(result, "product")
    if result["metrics"]:
        rows = [["", *_ERRORS.values()]]
        for method, metrics in ({"neuroevo": result["metrics"]} | result["baselines"]).items():
            rows.append([method.replace("_", " "), *(metrics["test"][name] for name in _ERRORS)])
        lines += ["", table(rows)]
        if zeros := result["metrics"]["test"]["zeros_left_out"]:
            lines.append(f"MAPE leaves out {counted(zeros, 'actual value')} of zero.")
    return "\n".join([*lines, "", _saved(result, out)])


def describe_order(result: Mapping[str, Any], out: Path) -> str:
    return "\n".join([*result["notes"], *_lead(result, "exception"), "", _saved(result, out)])


def _lead(result: Mapping[str, Any], noun: str) -> list[str]:
    lines = [*result["doubts"], ""]
    exceptions = result.get("exceptions", {})  # which the first version's results lack
    if exceptions.get("count"):
        lines.append(f"Look at {counted(exceptions['count'], noun)} first (exceptions.csv):")
        for each in exceptions["first"]:
            product = f"{each['unique_id']} {each.get('name', '')}".strip()
            lines.append(f"  {product}: {each['reason']}. {each['detail']}")
        lines.append("")
    return [*lines, textwrap.fill(result["summary"], 100)]


def _saved(result: Mapping[str, Any], out: Path) -> str:
    return f"Saved in {shown(out)}: {', '.join(result['files'])}"
