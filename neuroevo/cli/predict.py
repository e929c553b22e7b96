"""usage: neuroevo predict RUN_DIR FILE [out=FILE.csv]

Apply the model in RUN_DIR to FILE, which has the columns that the model was trained on. For a
series, the last row is the period after the file ends. Without out=, the CSV goes to the screen.
encoding=, separator=, decimal=, date_order= and sheet= say how to read FILE, if it is ambiguous.
"""

import sys
from dataclasses import fields
from pathlib import Path

from neuroevo.cli.options import parse
from neuroevo.tables import ReadOptions


def run(arguments: list[str]) -> None:
    keys = ["out", *(field.name for field in fields(ReadOptions))]
    (run_dir, file), options = parse(arguments, __doc__, 2, keys)
    out = options.pop("out", None)
    reading = ReadOptions(**options)

    from neuroevo.jobs.predict import predict, save_predictions

    table, notes = predict(run_dir, file, reading)
    for note in notes:
        print(note, file=sys.stderr)
    if out is None:
        print(table, end="")
    else:
        print(f"Wrote {save_predictions(table, Path(out).expanduser())}", file=sys.stderr)
