import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from neuroevo.data.problems import load_for_prediction, load_problem
from neuroevo.data.problems.config import Table
from neuroevo.data.problems.dataset import Schema
from neuroevo.data.problems.encoding import encode_inputs, feature_names, fit_inputs
from neuroevo.data.tables import table as tables
from neuroevo.errors import UserError

HEADER = "x,colour,y,part"
ROWS = [
    [1, "red", 10, "train"],
    [3, "blue", 20, "train"],
    [8, "red", 30, "train"],
    ["", "RED", 40, "train"],
    [500, "green", "", "train"],
    [1000, "green", 50, "validation"],
    ["NA", "", 60, "test"],
]
BY_COLUMN = Table(target="y", split_column="part")


def test_encoding_is_learnt_from_training_rows_alone(write):
    dataset = load_problem(BY_COLUMN, write(HEADER, ROWS))
    assert dataset.schema.features == ("x", "colour=blue", "colour=red")
    assert {name: split.inputs.tolist() for name, split in dataset.splits.items()} == {
        "train": [[1, 0, 1], [3, 1, 0], [8, 0, 1], [3, 0, 1]],
        "validation": [[1000, 0, 0]],
        "test": [[3, 0, 0]],
    }
    assert dataset.splits["test"].labels == ["8"]
    for said in ("no target", "median, 3", "'green' on line 7"):
        assert said in " ".join(dataset.notes)


def test_a_stored_schema_encodes_a_new_file(write):
    schema = load_problem(BY_COLUMN, write(HEADER, ROWS)).schema
    stored = Schema.from_dict(json.loads(json.dumps(asdict(schema))))
    assert stored == schema
    split, _ = load_for_prediction(
        stored, write("Colour,extra,X", [["blue", 9, ""], ["red", 9, 2]])
    )
    assert split.inputs.tolist() == [[3, 1, 0], [2, 0, 1]]
    assert np.isnan(split.targets).all()
    with pytest.raises(UserError, match="no column colour"):
        load_for_prediction(stored, write("x", [[1]]))


def test_classes_are_stratified_and_the_seed_shuffles(write):
    labels = ["a"] * 160 + ["b"] * 39 + ["c"]
    path = write("x,label", enumerate(labels))
    first, again, other = (load_problem(Table(target="label", seed=s), path) for s in (0, 0, 1))
    assert first.schema.classes == ("a", "b", "c")
    counts = [np.bincount(s.targets[:, 0].astype(int)).tolist() for s in first.splits.values()]
    assert counts == [[112, 27, 1], [24, 6], [24, 6]]
    assert sorted(x for s in first.splits.values() for x in s.inputs[:, 0]) == list(range(200))
    assert first.splits["test"].labels == again.splits["test"].labels
    assert first.splits["test"].labels != other.splits["test"].labels


def test_numbers_are_classes_only_when_asked(write):
    path = write("x,y", enumerate(["10", "2", "2.0", "10", "NA", "2"]))
    assert load_problem(Table(target="y"), path).schema.classes == ()
    dataset = load_problem(Table(target="y", task="classification", validation=0, test=0), path)
    assert dataset.schema.classes == ("2", "10")
    assert dataset.splits["train"].targets[:, 0].tolist() == [1, 0, 0, 1, 0]
    assert not any("count as empty" in note for note in dataset.notes)


def test_useless_columns_are_left_out_unless_chosen(write):
    rows = [
        [i, f"P{i}", f"2024-01-{i + 1:02}", "kg", "", ("train", "test")[i % 2], i, i, -i]
        for i in range(30)
    ]
    path = write("Id,name,day,unit,blank,set,x,y,z", rows)
    dataset = load_problem(Table(target=["z", "y"]), path)
    assert (dataset.schema.features, len(dataset.notes)) == (("x",), 6)
    train = dataset.splits["train"]
    np.testing.assert_array_equal(train.targets, train.inputs * [-1, 1])
    assert load_problem(Table(target="y", inputs=["id"]), path).schema.features == ("Id",)
    with pytest.raises(UserError, match="day cannot be an input"):
        load_problem(Table(target="y", inputs=["day"]), path)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (Table(), "problem.target=NAME.*x, colour, y, part"),
        (Table(target="color"), "Did you mean colour"),
        (Table(target="y", inputs=["x", "Y"]), "only one of"),
        (Table(target=["y", "colour"]), "problem.target=colour alone"),
        (Table(target="colour", task="regression"), "'red' on line 2"),
        (Table(target="y", split_column="colour"), "line 2.*names no split"),
        (Table(target="y", validation=0.49, test=0.49), "too few rows"),
    ],
)
def test_mistakes_name_the_remedy(write, problem, message):
    with pytest.raises(UserError, match=message):
        load_problem(problem, write(HEADER, ROWS))


@pytest.mark.parametrize("column", [0, 1])
def test_a_stray_word_makes_no_category(write, column):
    rows = [[i, i] for i in range(30)]
    rows[17][column] = "seventeen"
    with pytest.raises(UserError, match="'seventeen' on line 19"):
        load_problem(Table(target="y"), write("x,y", rows))


def test_an_index_is_no_input():
    frame = pd.DataFrame({"shop": ["a", "b", "a"], "age": [3, 5, 4], "x": [1.0, 2, 4]})
    table = tables.Table.from_frame(frame.set_index(["shop", "age"]))
    assert table.names == ["shop", "age", "x"]
    assert (feature_names(fit_inputs(table, table.names)), table.notes) == (("x",), [])


def test_a_data_frame_is_encoded_alike():
    frame = pd.DataFrame(
        {
            0: [1.234, np.nan, 3.0],
            "count": pd.array([1, 5, None], "Int64"),
            "grade": pd.Categorical([2, 1, 2]),
            "mixed": ["a", 1.5, "b"],
            "when": pd.date_range("2024-01-01", periods=3),
        }
    )
    table = tables.Table.from_frame(frame)
    columns = fit_inputs(table, table.names)
    assert feature_names(columns)[:4] == ("0", "count", "grade=1", "grade=2")
    np.testing.assert_allclose(
        encode_inputs(table, columns),
        [[1.234, 1, 0, 1, 0, 1, 0], [2.117, 5, 1, 0, 1, 0, 0], [3, 3, 0, 1, 0, 0, 1]],
    )
