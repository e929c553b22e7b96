import numpy as np
import pandas as pd
import pytest

from neuroevo.data.problems import load_problem
from neuroevo.data.problems.config import Series, Table
from neuroevo.data.tables import read_table
from neuroevo.errors import UserError


@pytest.mark.parametrize("period", ["daily", "weekly", "monthly"])
def test_pharmacy_sales(data_dir, period):
    path = data_dir / "pharmacy" / f"sales{period}.csv"
    frame = pd.read_csv(path, parse_dates=["datum"])[12:]
    splits = load_problem(Series(target="N02BE"), path).splits.values()
    np.testing.assert_allclose(np.concatenate([s.targets[:, 0] for s in splits]), frame["N02BE"])
    assert [day for s in splits for day in s.labels] == frame["datum"].astype(str).tolist()


def test_an_unsorted_export_with_missing_days(data_dir):
    path = data_dir / "exports" / "Serie_Tiempo_Date_Normal.csv"
    assert read_table(path).numbers("unidades").sum() == 8205
    assert "Missing periods: 135." in load_problem(Series(), path).notes[-1]


def test_an_export_with_decimal_commas(data_dir):
    table = read_table(data_dir / "exports" / "importacao-gas-natural-2000-2019-m3.csv")
    assert (len(table), table.numbers("jan")[0]) == (20, 101_942.422)


def test_a_catalogue_is_not_one_series(data_dir):
    with pytest.raises(UserError, match="one row per period"):
        load_problem(Series(), data_dir / "catalogues" / "hospital.csv")


def test_proben1_keeps_its_standard_split(data_dir):
    problem = Table(target="label", split_column="split")
    dataset = load_problem(problem, data_dir / "proben1" / "cancer1.csv")
    assert [s.inputs.shape for s in dataset.splits.values()] == [(350, 9), (175, 9), (174, 9)]
