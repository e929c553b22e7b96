from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from neuroevo import Model
from tests.commands.running import QUICK, contents, rows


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
    header, *lines = (line.split(",") for line in neuroevo("predict", "run", "new.csv").out.split())
    assert header == ["row", "actual", "predicted", "probability_=high", "probability_low"]
    assert [line[:3] for line in lines] == [["2", "", "'=high"], ["3", "", "low"]]
    assert [round(float(line[3])) for line in lines] == [1, 0]
    model = Model.load("run/model.safetensors")
    frame = pd.DataFrame([[70, 14.5], [130, 26.5]], columns=model.schema["features"])
    assert (model.outputs(frame.iloc[:, ::-1]) == model.outputs(frame.to_numpy())).all()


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
    assert "something else" in neuroevo("predict", "run", sales, f"out={sales}", status=2).err
    assert "run's own" in neuroevo("predict", "run", sales, "out=run", status=2).err


def test_a_forecast_keeps_its_own_files(neuroevo, sales):
    neuroevo("forecast", sales, "columns.id=[]", "columns.value=pills", "windows=0", "out=plan")
    before = contents("plan")
    for name in ("forecast.csv", "../plan/history.csv", "backtest.csv"):
        assert "run's own" in neuroevo("predict", "plan", sales, f"out=plan/{name}", status=2).err
    assert contents("plan") == before
    neuroevo("predict", "plan", sales, "out=plan/next.csv")
    assert rows("plan/next.csv") == rows("plan/forecast.csv")


@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.parametrize("form", ["{}%", "{}", "0.{:02}"])
def test_a_percentage_means_what_it_did_in_training(neuroevo, form, remembers):
    rates = range(1, 41)
    Path("own.csv").write_text("rate,y\n" + "".join(f"{form.format(r)},{2 * r}\n" for r in rates))
    neuroevo("train", "own.csv", "problem.target=y", *QUICK, "out=run")
    if not remembers:  # as a model from 0.1.0 does not
        model = Model.load("run/model.safetensors")
        schema = {key: value for key, value in model.schema.items() if key != "reading"}
        replace(model, schema=schema).save("run/model.safetensors")
    with xlsxwriter.Workbook("new.xlsx") as book:
        cells = ["rate", 0.01, 0.13]
        book.add_worksheet().write_column(0, 0, cells, book.add_format({"num_format": "0%"}))
    Path("new.csv").write_text("rate\n1%\n13%\n")
    Path("alike.csv").write_text(f"rate\n{form.format(1)}\n{form.format(13)}\n")
    files = ("new.xlsx", "new.csv", "alike.csv")
    assert len({neuroevo("predict", "run", file).out for file in files}) == 1
    if remembers and "%" in form:
        Path("bare.csv").write_text("rate\n0.13\n")
        assert "with %" in neuroevo("predict", "run", "bare.csv", status=2).err
