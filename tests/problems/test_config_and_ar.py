import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter, lfiltic

from neuroevo.data.problems import load_problem
from neuroevo.data.problems.config import AR, Series, Table
from neuroevo.errors import UserError


@pytest.mark.parametrize(
    ("problem", "key", "value"),
    [
        (AR, "coefficients", [0.5]),
        (AR, "coefficients", "abc"),
        (AR, "points", 6),
        (AR, "noise", float("nan")),
        (AR, "seed", -1),
        (Series, "lags", 0),
        (Series, "lags", True),
        (Series, "lags", 2.5),
        (Series, "target", ["a", "b"]),
        (Series, "validation", 15),
        (Series, "test", 0.9),
        (Table, "test", "half"),
        (Table, "task", "classify"),
        (Table, "inputs", []),
    ],
)
def test_a_bad_setting_names_its_key(problem, key, value):
    with pytest.raises(UserError, match=f"problem.{key}"):
        problem(**{key: value})


def test_column_names_become_text():
    assert Series(target=2024).target == "2024"
    assert Table(target="y", inputs=[1, "b"]) == Table(target=["y"], inputs=("1", "b"))


def test_settings_need_no_numpy_and_the_signal_no_pandas():
    code = """
import sys, neuroevo.data.problems as problems
assert "numpy" not in sys.modules
problems.load_problem(problems.config.AR())
assert not {"pandas", "pyarrow", "torch"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_signal_is_the_filtered_noise():
    problem = AR(seed=3)
    poles = [1, *(-np.array(problem.coefficients))]
    state = lfiltic([1], poles, problem.initial[::-1])
    expected, _ = lfilter([1], poles, np.random.default_rng(3).normal(size=94), zi=state)
    dataset = load_problem(problem)
    assert list(dataset.splits) == ["train"]
    train = dataset.splits["train"]
    np.testing.assert_allclose(train.targets[:, 0], expected)
    assert train.inputs[0].tolist() == [-3, -4, -1, 6, 3, -1]
    assert (train.labels[0], train.labels[-1]) == ("7", "100")


def test_least_squares_finds_the_true_coefficients():
    dataset = load_problem(AR(points=20_000, lags=8))
    train = dataset.splits["train"]
    found = np.linalg.lstsq(train.inputs, train.targets[:, 0])[0]
    np.testing.assert_allclose(found, dataset.true_coefficients, atol=0.03)


def test_an_exploding_signal_runs_while_it_fits_float64():
    printed = (5.10, 0.05, -0.34, -0.01, 0.01, 0.01)
    assert 1e60 < abs(load_problem(AR(coefficients=printed)).splits["train"].targets[-1, 0]) < 1e70
    with pytest.raises(UserError, match="grows past"):
        load_problem(AR(coefficients=printed, points=1000))


def test_a_file_goes_with_the_right_problem(tmp_path):
    with pytest.raises(UserError, match="problem=series"):
        load_problem(AR(), tmp_path / "a.csv")
    with pytest.raises(UserError, match="needs a file"):
        load_problem(Series())
