import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from neuroevo.data.tables import ReadOptions, read_table
from neuroevo.demand.output import formats
from neuroevo.jobs.folder import locked
from tests.commands.running import contents, in_background, result, rows, wait_for

EXAMPLE = Path(__file__).parents[2] / "examples" / "sales" / "generated.csv"
QUICK = ("horizon=3", "windows=1")
IDS = ["007", "7", "NA", "1e3", "=1+1", "<b>x</b>", "</script>", "<r>x</r>", 'año, "2"']


@pytest.fixture
def short():
    """Too few months for a network, so it is forecast at once."""
    sales = [(name, f"2024-{m:02}", 10 * n + m) for n, name in enumerate(IDS) for m in range(1, 13)]
    pd.DataFrame(sales, columns=["sku", "month", "units"]).to_csv("año (1).csv", index=False)
    return "año (1).csv"


def test_the_example_beats_the_traditional_methods_and_its_model_goes_on(neuroevo):
    printed = neuroevo("forecast", EXAMPLE, "windows=1", "service_level=0.95", "out=run").out
    assert "Products are named by product" in printed
    found, ahead = result("run"), pd.read_csv("run/forecast.csv")
    rivals = [rival["test"]["wape"] for rival in found["baselines"].values()]
    assert found["metrics"]["test"]["wape"] < min(rivals)
    assert list(ahead) == ["unique_id", "ds", "forecast", "lo-80", "hi-80", "lo-95", "hi-95"]
    assert (len(ahead), ahead.ds.min(), ahead.ds.max()) == (96, "2026-01-01", "2026-12-01")
    assert (np.diff(ahead[["lo-95", "lo-80", "forecast", "hi-80", "hi-95"]]) >= 0).all()
    products = pd.read_csv("run/products.csv", index_col=0)
    assert products.forecast.to_numpy() == pytest.approx(ahead.groupby("unique_id").forecast.sum())
    assert (products.stock > products.forecast).all()
    assert len(rows("run/history.csv")) == len(rows(EXAMPLE))
    assert len(rows("run/backtest.csv")) == 8 * 5

    assert neuroevo("predict", "run", EXAMPLE).out == Path("run/forecast.csv").read_text()
    newer = pd.read_csv(EXAMPLE).pivot(index="product", columns="month", values="units")
    newer["2026-01-01"] = newer["2025-01-01"]
    newer.loc["New", "2026-01-01"] = 5
    newer.to_excel("newer.xlsx")
    neuroevo("predict", "run", "newer.xlsx", "horizon=2", "out=next")
    again = pd.read_csv("next/forecast.csv")
    assert (len(again), set(again.ds)) == (18, {"2026-02-01", "2026-03-01"})
    assert "saved model" in Path("next/report.html").read_text(encoding="utf-8")
    assert "horizon=13" in neuroevo("predict", "run", EXAMPLE, "horizon=13", status=2).err


def test_a_spike_is_named_and_a_repeat_leaves_the_users_files(neuroevo, short):
    with Path(short).open("a", encoding="utf-8") as file:
        file.write("7,2024-06,9000\n")
    assert "Check 7 (June 2024)" in neuroevo("forecast", short, *QUICK, "out=run").out
    assert "Check 7 (June 2024)" in Path("run/report.html").read_text(encoding="utf-8")
    own = Path("run/checkpoints/own.pt")
    own.parent.mkdir()
    own.touch()
    Path("run/forecast.csv").unlink()
    neuroevo("forecast", short, *QUICK, "out=run")
    assert list(own.parent.iterdir()) == [own]


def test_ids_stay_text_everywhere(neuroevo, short):
    neuroevo("forecast", short, *QUICK, "out=run")
    for name in ("forecast", "history", "products", "backtest"):
        found = {row["unique_id"] for row in rows(f"run/{name}.csv")}
        assert found == {"'=1+1" if name == "=1+1" else name for name in IDS}
    book = CalamineWorkbook.from_path("run/forecast.xlsx")
    _, *sheet = book.get_sheet_by_name("forecast", load_merged_cells=False).to_python()
    assert {row[0] for row in sheet} == set(IDS)
    assert [(str(row[1]), row[2]) for row in sheet] == [
        (row["ds"], float(row["forecast"])) for row in rows("run/forecast.csv")
    ]
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "<b>x" not in page
    assert page.count("</script>") == 2
    assert not re.search(r"https?:|src=", page)


def test_a_workbook_keeps_any_text_and_dates_before_1900():
    texts = ["a & b", " c ", "d\x07e", "_x0041_", "f\ng"]
    table = pd.DataFrame({"id": texts, "ds": pd.Timestamp("1899-01-01")}, dtype="category")
    Path("a.xlsx").write_bytes(formats.to_xlsx({"t": table}))
    _, *found = (
        CalamineWorkbook.from_path("a.xlsx")
        .get_sheet_by_name("t", load_merged_cells=False)
        .to_python()
    )
    assert found == [[text, "1899-01-01"] for text in texts]


def test_a_workbook_holds_no_infinity_and_no_overlong_text():
    table = pd.DataFrame({"id": pd.Categorical(["x" * 40_000, "y"]), "n": [np.inf, 2]})
    Path("a.xlsx").write_bytes(formats.to_xlsx({"t": table}))
    sheet = CalamineWorkbook.from_path("a.xlsx").get_sheet_by_name("t", load_merged_cells=False)
    assert sheet.to_python()[1:] == [["x" * 32_766 + "…", ""], ["y", 2]]


def test_a_table_too_long_for_one_sheet_takes_several(monkeypatch):
    monkeypatch.setattr(formats, "_SHEET_ROWS", 2)
    Path("a.xlsx").write_bytes(formats.to_xlsx({"t": pd.DataFrame({"y": [1.0, 2.0, 3.0]})}))
    sheets = [read_table("a.xlsx", ReadOptions(sheet=name)) for name in ("t", "t 2")]
    assert [sheet.numbers("y").tolist() for sheet in sheets] == [[1, 2], [3]]


def test_a_used_folder_is_never_redone_or_taken(neuroevo, short, sales):
    first = neuroevo("forecast", short, *QUICK, "out=run").out
    before = contents("run")
    assert first.endswith(neuroevo("forecast", short, *QUICK, "out=run").out)
    for other, cause in (
        (("forecast", short, "horizon=2", "windows=1"), "horizon=3, not 2"),
        (("forecast", EXAMPLE, *QUICK), "other data"),
        (("train", sales, "problem.target=pills"), "other data"),
        (("predict", "run", short), "other data"),
    ):
        assert cause in neuroevo(*other, "out=run", status=2).err
    with locked(Path("run")):
        assert "Another" in neuroevo("forecast", short, *QUICK, "out=run", status=2).err
    assert "report.html" in neuroevo("report", "run").out
    assert contents("run") == before

    Path("mine").mkdir()
    Path("mine/history.csv").write_text("precious")
    assert "history.csv" in neuroevo("forecast", short, "out=mine", status=2).err


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_command_ends_with_the_same_files(neuroevo, number):
    command = ("forecast", EXAMPLE, "horizon=3", "windows=2", "device=cpu")
    with in_background(*command, "out=run") as process:
        wait_for(lambda: any(Path("run/checkpoints").glob("fit-*")), process)
        process.send_signal(number)
        assert ("repeat the command" in process.stderr.read()) == (number == signal.SIGINT)
    assert not Path("run/result.json").exists()
    for out in ("run", "whole"):
        neuroevo(*command, f"out={out}")
    resumed, whole = ({p.name: b for p, b in contents(out).items()} for out in ("run", "whole"))
    assert resumed.keys() == whole.keys()
    assert {name for name in whole if resumed[name] != whole[name]} == {
        "config.yaml",
        "result.json",
    }
    assert result("run") | {"seconds": 0} == result("whole") | {"seconds": 0}


def test_the_classic_recipe(neuroevo):
    neuroevo("forecast", EXAMPLE, "experiment=demand_classic", "windows=1", "out=run")
    assert "classic network" in {row["method"] for row in rows("run/products.csv")}
    found = result("run")
    assert found["metrics"]["test"]["wape"] < found["baselines"]["moving average"]["test"]["wape"]


def test_a_sweep(neuroevo, short):
    neuroevo("forecast", "-m", short, "horizon=1,2", "windows=0", "out=sweep")
    assert [len(rows(f"sweep/{job}/forecast.csv")) for job in (0, 1)] == [9, 18]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("horizn=3", "Did you mean horizon?"),
        ("value=units", "Did you mean columns.value?"),
        ("algorithm.population=3", "no setting"),
        ("horizon=0", "whole number"),
        ("freq=H", "D, W, M"),
        ("service_level=95", "such as 0.95"),
        ("experiment=ar6_a", "for neuroevo train"),
        ("columns=3", "columns.KEY"),
        ("columns.value=unit", "Did you mean units?"),
    ],
)
def test_mistakes_name_their_remedy_and_leave_nothing(neuroevo, short, argument, message):
    assert message in neuroevo("forecast", short, argument, status=2).err
    assert not contents("outputs")


@pytest.mark.parametrize("arguments", [["--help"], ["sales.csv", "horizon=0"], []])
def test_help_and_mistakes_need_neither_torch_nor_pandas(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "neuroevo", "forecast", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "horizon=" in ended.stdout + ended.stderr
    assert not re.search(r"\| +(torch|pandas|numpy)$", ended.stderr, re.MULTILINE)


@pytest.mark.parametrize("files", [["2023.csv", "2024.csv"], ["202?.csv"]])
def test_several_files_and_a_filter(neuroevo, files):
    for year in (2023, 2024):
        kinds = ("Till sale,5", "Purchase,40")
        lines = [f"{year}-{month:02},a,{kind}" for month in range(1, 13) for kind in kinds]
        Path(f"{year}.csv").write_text("\n".join(["month,item,Row type,units", *lines]))
    assert "'where=Row type=Till sale'" in neuroevo("forecast", *files, status=2).err
    assert "2025.csv" in neuroevo("forecast", *files, "2025.csv", status=2).err
    for out, where in enumerate(("Row type=Till sale", "[row_type!=Purchase, item=a]")):
        neuroevo("forecast", *files, f"where={where}", *QUICK, f"out={out}")
        assert [row["y"] for row in rows(f"{out}/history.csv")] == ["5"] * 24
    again = neuroevo("predict", "0", "202*.csv", "where=[Row type=Purchase]").out
    assert "a,2025-01-01,40," in again
