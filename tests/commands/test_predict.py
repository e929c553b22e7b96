from pathlib import Path

import pandas as pd
import pytest

from neuroevo import Model
from tests.commands.running import QUICK, rows


def test_a_series_gets_its_next_period(neuroevo, sales):
    neuroevo("train", sales, "problem=series", "problem.target=pills", *QUICK, "out=run")
    neuroevo("predict", "run", sales, "out=new/next.csv")
    *known, last = rows("new/next.csv")
    expected = [float(row["predicted"]) for row in rows("run/predictions.csv")]
    assert [float(row["predicted"]) for row in known] == pytest.approx(expected)
    newest_first = [float(row["pills"]) for row in rows(sales)][::-1]
    assert (last["period"], last["actual"]) == ("2023-12-31", "")
    model = Model.load("run/model.safetensors")
    assert float(last["predicted"]) == pytest.approx(model.predict([newest_first[:12]])[0])


def test_a_table_needs_no_target_and_its_columns_may_move(neuroevo, sales):
    neuroevo("train", sales, "problem.target=level", *QUICK, "out=run")
    Path("new.csv").write_text("SYRUP;Pills\n26,5;130\n14,5;70\n")
    assert neuroevo("predict", "run", "new.csv").out == "row,actual,predicted\n2,,'=high\n3,,low\n"


def test_a_workbook_with_booleans_as_numbers_predicts_the_same(neuroevo, sales):
    frame = pd.read_csv(sales).assign(level=lambda rows: rows.level == "low")
    frame.to_csv(sales, index=False)
    frame.astype({"level": int}).to_excel("new.xlsx", index=False)
    neuroevo("train", sales, "problem.target=syrup", *QUICK, "out=run")
    assert neuroevo("predict", "run", "new.xlsx", "sheet=1") == neuroevo("predict", "run", sales)


def test_only_earlier_predictions_are_overwritten(neuroevo, sales):
    neuroevo("train", sales, "problem.target=syrup", *QUICK, "out=run")
    for _ in range(2):
        neuroevo("predict", "run", sales, "out=again.csv")
    neuroevo("predict", "run", sales, "out=folder/")
    assert rows("folder/predictions.csv") == rows("again.csv")
    assert "out=x.csv" in neuroevo("predict", "run", sales, "out=x.xlsx", status=2).err
    for precious in (sales, "run"):
        assert (
            "something else" in neuroevo("predict", "run", sales, f"out={precious}", status=2).err
        )
