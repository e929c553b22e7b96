import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from neuroevo.data.problems import load_for_prediction, load_problem
from neuroevo.data.problems.config import Series
from neuroevo.data.problems.dataset import Schema
from neuroevo.errors import UserError

WHOLE = Series(lags=3, validation=0, test=0)


def counted(freq="D", periods=40):
    """Rows whose value is their position, so that a slipped lag shows."""
    return [[t, i] for i, t in enumerate(pd.date_range("2023-01-02", periods=periods, freq=freq))]


def targets_of_true_windows(dataset):
    train = dataset.splits["train"]
    np.testing.assert_array_equal(train.inputs, train.targets - [1, 2, 3])
    return train.targets[:, 0].tolist()


def test_splits_follow_time_whatever_the_row_order(write):
    rows = counted(periods=103)
    for order in (rows, rows[::-1], rows[1::2] + rows[::2]):
        splits = load_problem(Series(lags=3), write("date,y", order)).splits
        assert [s.targets[[0, -1], 0].tolist() for s in splits.values()] == [
            [3, 72],
            [73, 87],
            [88, 102],
        ]
        assert splits["train"].labels[0] == "2023-01-05"


@pytest.mark.parametrize(
    "freq",
    ["15min", "h", "bh", "D", "2D", "B", "W", "4W", "SMS", "MS", "ME", "BME", "QS", "YE"]
    + [pd.offsets.CDay(weekmask=days) for days in ("1111110", "1010100", "1001000")],
    ids=str,
)
def test_each_calendar_has_all_its_windows_and_none_across_a_gap(write, freq):
    rows = counted(freq, 200)
    assert len(targets_of_true_windows(load_problem(WHOLE, write("date,y", rows)))) == 197
    rows[120][1] = ""
    del rows[50]
    dataset = load_problem(WHOLE, write("date,y", rows))
    lost = set(range(3, 200)) - set(targets_of_true_windows(dataset))
    assert lost == {50, 51, 52, 53, 120, 121, 122, 123}
    assert "left out" in dataset.notes[-1]


@pytest.mark.parametrize("freq", ["h", "D", "B", "W", "MS", "ME", "QE", "YS"])
def test_prediction_ends_with_the_next_period(write, freq):
    *rows, (after, _) = counted(freq, 41)
    schema = load_problem(WHOLE, write("date,y", rows)).schema
    stored = Schema.from_dict(json.loads(json.dumps(asdict(schema))))
    assert stored == schema
    split, _ = load_for_prediction(stored, write("DATE,Y", [*rows[-7:], [after, ""]]))
    np.testing.assert_array_equal(split.targets[:, 0], [36, 37, 38, 39, np.nan])
    assert split.inputs[-1].tolist() == [39, 38, 37]
    assert pd.Timestamp(split.labels[-1]) == after


@pytest.mark.parametrize(("freq", "message"), [("D", "same period"), ("MS", "one every week")])
def test_prediction_refuses_another_period(write, freq, message):
    schema = load_problem(WHOLE, write("date,y", counted("W"))).schema
    with pytest.raises(UserError, match=message):
        load_for_prediction(schema, write("date,y", counted(freq)))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("año,mes", lambda i: [2020 + i // 12, i % 12 + 1]),
        ("date,hour", lambda i: [f"2024-01-0{1 + i // 24}", f"{i % 24}:00"]),
        ("year", lambda i: [1980 + i]),
        ("t", lambda i: [round(i / 10, 1)]),
        ("period", lambda i: [202001 + i // 12 * 100 + i % 12]),
        ("sale_date", lambda i: [45000 + 7 * i]),
    ],
)
def test_other_ways_to_give_the_time(write, header, cells):
    rows = [[*cells(i), i] for i in reversed(range(40)) if i != 20]
    found = targets_of_true_windows(load_problem(WHOLE, write(f"{header},y", rows)))
    assert found == [*range(3, 20), *range(24, 40)]


def test_without_a_time_column_a_blank_line_is_an_unknown(write):
    path = write("y", [[i if i != 5 else ""] for i in range(12)])
    dataset = load_problem(WHOLE, path)
    assert targets_of_true_windows(dataset) == [3, 4, 9, 10, 11]
    assert load_for_prediction(dataset.schema, path)[0].labels[-2:] == ["13", "next"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("2023-01-04", "line 12, column date, repeats line 4"),
        ("2203-01-12", "'2203-01-12' on line 12, column date, lies far"),
        ("0023-01-12", "'0023-01-12' on line 12, column date, lies far"),
        ("", "Line 12 has a value but no date"),
    ],
)
def test_a_wrong_date_is_named(write, cell, message):
    rows = counted()
    rows[10][0] = cell
    with pytest.raises(UserError, match=message):
        load_problem(WHOLE, write("date,y", rows))


def test_what_cannot_be_found_is_asked_for(write):
    with pytest.raises(UserError, match=r"problem.target=NAME.*date, a, b"):
        load_problem(WHOLE, write("date,a,b", [[*row, 1] for row in counted()]))
    path = write("from,to,y", [[row[0], *row] for row in counted()])
    with pytest.raises(UserError, match=r"problem\.time"):
        load_problem(WHOLE, path)
    assert load_problem(Series(time="TO"), path).schema.time == ("to",)
    with pytest.raises(UserError, match="13 consecutive values, but y has at most 10"):
        load_problem(Series(), write("date,y", counted(periods=10)))


def test_a_split_column_must_follow_time(write):
    problem = Series(lags=3, split_column="part")
    rows = [[*row, "train" if row[1] < 30 else "Test"] for row in counted()]
    splits = load_problem(problem, write("date,y,part", rows)).splits
    assert {name: len(split) for name, split in splits.items()} == {"train": 27, "test": 10}
    rows[35][2] = "train"
    with pytest.raises(UserError, match=r"line 37.*after test rows"):
        load_problem(problem, write("date,y,part", rows))
