import numpy as np
import pytest
from sklearn.metrics import mean_absolute_percentage_error

from neuroevo.data.problems import load_problem
from neuroevo.data.problems.config import Table
from neuroevo.reports.baselines import Baselines
from neuroevo.reports.metrics import mape, metrics_by_split
from neuroevo.reports.terminal import _scores


def scored(dataset, method):
    outputs = {name: method(split.inputs) for name, split in dataset.splits.items()}
    metrics = metrics_by_split(outputs, dataset)
    return metrics, _scores({"metrics": metrics, "baselines": Baselines(dataset).metrics(True)})


def test_mape_leaves_out_zeros_and_unknown_values():
    actual, predicted = np.array([[2, -4, 0], [0, np.nan, 0]]), np.array([[3.0, -1, 5], [1, 1, 0]])
    expected = 100 * mean_absolute_percentage_error([2, -4], [3, -1])
    assert mape(predicted, actual) == pytest.approx(expected)
    np.testing.assert_allclose(mape(predicted, actual, 1), [expected, np.nan])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_target_of_a_few_whole_numbers_names_the_task(write, classes):
    path = write("x,y", [(n, n % classes) for n in range(60)])
    dataset = load_problem(Table(target="y"), path)
    assert "problem.task=classification" in dataset.notes[0]
    assert load_problem(Table(target="y", task="regression"), path).notes == []
    metrics, shown = scored(dataset, lambda x: np.where(x < 30, 0.4 + x % 2 / 5, 0.1))
    assert ("test accuracy" in shown) == (classes == 2)
    if classes == 2:
        x = dataset.splits["train"].inputs
        assert metrics["train"]["accuracy"] == np.mean((x < 30) | (x % 2 == 0))


def test_the_error_on_rows_without_a_copy_stands_beside_the_test_error(write):
    rows = [(1, 1, "train"), (2, 5, "train"), (1, 1, "test"), (2, 6, "test"), (3, 5, "test")]
    dataset = load_problem(Table(target="y", split_column="part"), write("x,y,part", rows))
    metrics, shown = scored(dataset, lambda x: x)
    assert metrics["test"]["mse"] == pytest.approx(20 / 3)
    assert metrics["test"]["without_copies"].items() >= {"rows": 2, "mse": 10}.items()
    assert shown.splitlines()[1].split()[2:4] == ["6.6667", "10"]


def test_a_test_of_copies_alone_is_said_to_show_nothing(write):
    rows = np.random.default_rng(0).normal(size=(40, 3)).tolist() * 8
    dataset = load_problem(Table(target="y"), write("a,b,y", rows))
    metrics, shown = scored(dataset, lambda x: x[:, :1])
    assert metrics["test"]["without_copies"] == {"rows": 0}
    assert "no rows" in shown
    assert "says nothing about new rows" in dataset.notes[-1]
