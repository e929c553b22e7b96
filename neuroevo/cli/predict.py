"""usage: neuroevo predict RUN_DIR FILE [out=...]

Apply the model in RUN_DIR to FILE, with no training. Without out=, the CSV goes to the screen.
encoding=, separator=, decimal=, date_order= and sheet= say how to read FILE, if it is ambiguous and
unlike the file that the model was trained on.

From `train`: FILE has the columns that the model was trained on, and out= names a CSV file. For a
series, the last horizon= rows (1) are the periods after its last value. A system is simulated from
the outputs in the first rows. Classes come with their probabilities.
A model of your own module needs network=DOTTED.NAME again.

From `forecast`: FILE, or a pattern such as 'sales-*.csv', holds the sales up to today, the earlier
ones included. out= names a CSV file for the forecast, or a folder for all the files and the report.
horizon=, until=, ends=, where=, missing=, repeats=, timezone= and columns.*= are as in `forecast`.
"""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from neuroevo.cli.options import parse
from neuroevo.data.tables import ReadOptions
from neuroevo.demand.sales import Columns
from neuroevo.errors import UserError, require
from neuroevo.jobs.folder import find_model
from neuroevo.own_code import imported
from neuroevo.reports.terminal import shown
from neuroevo.storage import stored_kind

_READING = [field.name for field in fields(ReadOptions)]
_FORECASTING = ["horizon", "until", "ends", "where", "missing", "repeats", "timezone"]
_FORECASTING += [f"columns.{field.name}" for field in fields(Columns)]


def run(arguments: list[str]) -> None:
    (run_dir, file), options = parse(
        arguments, __doc__, 2, ["out", "network", *_READING, *_FORECASTING]
    )
    if run_dir.is_file() and (file.is_dir() or file.suffix == ".safetensors"):
        raise UserError(f"The model comes first: neuroevo predict {shown(file)} {shown(run_dir)}")
    typed = options.pop("out", "")
    module = imported("network", options.pop("network")) if "network" in options else None
    out = Path(typed).expanduser() if typed else None
    values = {key: _value(key, text) for key, text in options.items()}
    reading = ReadOptions(**{key: values[key] for key in _READING if key in values})
    model_file = find_model(run_dir)
    if out and typed.endswith(("/", os.sep)):
        out.mkdir(parents=True, exist_ok=True)
    if stored_kind(model_file) == "forecaster":
        _forecast(model_file, file, values, out)
        return
    for key in options:
        require(
            key in (*_READING, "horizon"),
            f"{key} is for a model from neuroevo forecast. Leave it out.",
        )

    from neuroevo.cli.predicting import predict

    _deliver(*predict(model_file, file, reading, module, values.get("horizon")), out)


def _forecast(model_file: Path, file: Path, options: dict[str, Any], out: Path | None) -> None:
    from neuroevo.demand import commands
    from neuroevo.demand.output import formats, sheets
    from neuroevo.demand.output.terminal import describe_forecast

    outcome = commands.predict(model_file, file, options)
    notes = outcome.catalogue.notes
    if out is None or out.suffix.lower() == ".csv":
        table = formats.to_csv(sheets.forecasts(outcome.catalogue, outcome.forecast))
        _deliver(table.decode(), [*notes, *outcome.forecast.doubts], out)
    else:
        result = commands.save_prediction(outcome, model_file, out)
        print(*notes, describe_forecast(result, out), sep="\n")


def _value(key: str, text: str) -> Any:
    if key.startswith(("columns.", "where")) and text[0] + text[-1] == "[]":
        return [name.strip(" '\"") for name in text[1:-1].split(",") if name]
    return int(text) if key in ("horizon", "sheet") and text.isdecimal() else text


def _deliver(table: str, notes: list[str], out: Path | None) -> None:
    from neuroevo.cli.predicting import save_predictions

    for note in notes:
        print(note, file=sys.stderr)
    if out is None:
        print(table, end="")
    else:
        print(f"Wrote {save_predictions(table, out)}", file=sys.stderr)
