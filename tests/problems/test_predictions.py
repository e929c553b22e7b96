import csv
import io

import numpy as np

from neuroevo.data.problems.dataset import Schema, Split
from neuroevo.reports.predictions import predictions_csv


def test_users_text_is_not_taken_for_a_place_in_the_template():
    schema = Schema("table", ("x",), ("y",), ("5%s", 'a,"b"', "=c"))
    rows = Split(np.zeros((3, 1)), np.array([[0.0], [np.nan], [1]]), ["%d", "%%", "+x\n%"], None)
    chances = np.array([[0, 1, 0], [0.25, 0, 0.75], [1, 0, 0]])
    text = predictions_csv(schema, {"": rows}, {"": chances}, chances)
    assert list(csv.reader(io.StringIO(text))) == [
        ["row", "actual", "predicted", *(f"probability_{name}" for name in schema.classes)],
        ["%d", "5%s", 'a,"b"', "0.0", "1.0", "0.0"],
        ["%%", "", "'=c", "0.25", "0.0", "0.75"],
        ["'+x\n%", 'a,"b"', "5%s", "1.0", "0.0", "0.0"],
    ]
