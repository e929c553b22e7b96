from dataclasses import MISSING, fields
from pathlib import Path

import numpy as np
import pytest
import yaml

from neuroevo import Network, Settings
from neuroevo.algorithms import ALGORITHMS
from neuroevo.cli.hydra_app import CONF
from neuroevo.jobs.job import Job, described
from neuroevo.problems.config import PROBLEMS
from tests.commands.running import QUICK, checkpoint, curve, events, result, rows
from tests.reference import NEEDS

SERIES = ("problem=series", "problem.target=pills")


def test_the_default_run_identifies_the_signal_and_leaves_everything(neuroevo):
    printed = neuroevo("train").out
    (out,) = Path("outputs").iterdir()
    found = result(out)
    assert found["backend"] == "fused" or found["device"] != "cpu"
    assert found["loss"] < 1.001 * found["baselines"]["least_squares"]["train"]["mse"]
    np.testing.assert_allclose(
        found["coefficients"], found["least_squares_coefficients"], atol=0.01
    )
    assert found["true_coefficients"][0] == 0.51
    assert f"{found['coefficients'][0]:.4f}" in printed
    for name in ("fit.png", "loss.png", "topology.png"):
        assert (out / name).read_bytes().startswith(b"\x89PNG")
    assert events(out).Images("fit")[0].encoded_image_string == (out / "fit.png").read_bytes()


def test_metrics_and_baselines_are_in_the_users_units(neuroevo, sales):
    neuroevo("train", sales, *SERIES, "problem.lags=4", *QUICK, "out=run")
    found, table = result("run"), rows("run/predictions.csv")
    values = np.array([float(row["pills"]) for row in rows(sales)])
    splits = np.array([row["split"] for row in table])
    actual, predicted = (
        np.array([float(row[key]) for row in table]) for key in ("actual", "predicted")
    )
    assert (actual == values[4:]).all()
    lags = np.c_[*(values[4 - lag : -lag] for lag in range(1, 5)), np.ones(100)]
    line = lags @ np.linalg.lstsq(lags[splits == "train"], actual[splits == "train"])[0]
    baselines = found["baselines"]
    for metrics, guess in (
        (found["metrics"], predicted),
        (baselines["least_squares"], line),
        (baselines["last_value"], values[3:-1]),
        (baselines["mean"], actual[splits == "train"].mean()),
    ):
        for split in ("train", "validation", "test"):
            misses, own = abs(guess - actual)[splits == split], actual[splits == split]
            expected = {
                "mse": np.mean(misses**2),
                "mae": misses.mean(),
                "mape": 100 * np.mean(misses / own),
            }
            assert metrics[split] == pytest.approx(expected | {"mape_left_out": 0})
    assert found["loss"] == pytest.approx(found["metrics"]["train"]["mse"], rel=1e-5)
    assert found["validation_loss"] == pytest.approx(
        found["metrics"]["validation"]["mse"], rel=1e-5
    )


def test_test_rows_have_no_say_in_the_model(neuroevo, sales):
    neuroevo("train", sales, *SERIES, *QUICK, "out=before")
    sales.write_text(sales.read_text().rsplit("\n", 2)[0] + "\n2023-12-24,99999,1,low\n")
    neuroevo("train", sales, *SERIES, *QUICK, "out=after")
    assert (
        Path("before/model.safetensors").read_bytes()
        == Path("after/model.safetensors").read_bytes()
    )
    assert result("after")["metrics"]["test"]["mse"] > 1e8


def test_classes_and_several_targets(neuroevo, sales):
    neuroevo("train", sales, "problem.target=level", "stop.generations=50", "out=classes")
    assert result("classes")["metrics"]["test"]["accuracy"] > 0.85
    assert {row["predicted"] for row in rows("classes/predictions.csv")} == {"'=high", "low"}
    neuroevo("train", sales, "problem.target=[pills,syrup]", "stop.generations=50", "out=both")
    each = result("both")["metrics"]["test"]["targets"]
    assert each["syrup"]["mse"] < each["pills"]["mse"] < 200


def test_tensorboard_has_the_curves_and_the_settings(neuroevo, sales):
    from tensorboard.plugins.hparams import metadata

    neuroevo("train", sales, *SERIES, *QUICK, "stop.generations=261", "out=run")
    history, steps = checkpoint("run").history, [*range(257), 258, 260, 261]
    tags = ("loss/best", "loss/mean", "loss/validation", "population/diversity")
    for column, tag in enumerate(tags):
        assert curve("run", tag) == [(step, history[step, column]) for step in steps]
    assert curve("run", "speed/evaluations_per_second")[0][1] > 0
    assert curve("run", "metrics/test.mse") == [
        (261, pytest.approx(result("run")["metrics"]["test"]["mse"]))
    ]
    content = events("run").PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    settings = metadata.parse_session_start_info_plugin_data(content).hparams
    assert settings["algorithm.population"].number_value == 32
    assert settings["problem.target"].string_value == "pills"


@pytest.mark.parametrize("name", ["año 2024 (1).csv", "a,b [x]#'~.csv", "x=1.csv", "${HOME}\\.csv"])
def test_paths_mean_what_was_typed(neuroevo, sales, name):
    sales.rename(name)
    neuroevo("train", name, *SERIES, *QUICK, "out=résultats (2), ${x}'s")
    assert result("résultats (2), ${x}'s")["generations"] == 20


@pytest.mark.parametrize("name", ["año (u.)", "1.10", "True"])
def test_a_column_name_needs_no_extra_quotes(neuroevo, sales, name):
    text = sales.read_text().replace("pills", name).replace("syrup", "1.1")
    sales.write_text(text, encoding="utf-8")
    for out, typed, names in (("one", name, [name]), ("two", f"[{name},1.1]", [name, "1.1"])):
        neuroevo(
            "train", sales, f"problem.target={typed}", *QUICK, "stop.generations=1e1", f"out={out}"
        )
        assert result(out)["targets"] == names


@pytest.mark.parametrize(
    "overrides",
    [[f"experiment=ar6_{name}", f"scheme={scheme}"] for name in "abc" for scheme in (1, 2, 3)],
    ids=" ".join,
)
def test_the_ar6_experiments(neuroevo, overrides):
    neuroevo("train", *overrides, "plots=false", "out=run")
    found = result("run")
    excess = found["loss"] / found["baselines"]["least_squares"]["train"]["mse"] - 1
    assert -1e-5 < excess < (0.15 if "scheme=1" in overrides else 0.002)
    assert found["generations"] == 2000


def test_the_printed_coefficients_give_only_their_dominant_root(neuroevo):
    printed = neuroevo("train", "experiment=ar6_printed", "stop.generations=500", "out=run").out
    found = result("run")
    assert "only its dominant root" in printed
    assert np.abs(np.roots([1, *-np.array(found["coefficients"])]) - 5.0967).min() < 0.1
    assert found["loss"] < found["baselines"]["mean"]["train"]["mse"] / 100


def test_the_classic_recipe_beats_the_mean(neuroevo, sales):
    neuroevo(
        "train",
        sales,
        "experiment=demand_classic",
        "problem.target=pills",
        "plots=false",
        "out=run",
    )
    found = result("run")
    assert found["network"] == "12-9-1"
    assert found["metrics"]["test"]["mse"] < found["baselines"]["mean"]["test"]["mse"] / 4


def test_weekly_pharmacy_sales(neuroevo, data_dir):
    file = data_dir / "pharmacy" / "salesweekly.csv"
    neuroevo(
        "train", "-m", file, "problem=series", "problem.target=N02BE", "seed=range(10)", "out=run"
    )
    least_squares = result("run/seed=0")["baselines"]["least_squares"]["test"]["mse"]
    assert (
        np.median([float(row["test.mse"]) for row in rows("run/results.csv")]) < 1.1 * least_squares
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problems_file_lists_the_defaults_of_its_class(neuroevo, name):
    config = yaml.safe_load(neuroevo("train", f"problem={name}", "--cfg", "job").out)
    keys = fields(PROBLEMS[name].config)
    defaults = {k.name: k.default_factory() if k.default is MISSING else k.default for k in keys}
    assert config["problem"] == described(defaults)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_commands_defaults_are_those_of_python(neuroevo, name):
    config = yaml.safe_load(neuroevo("train", f"algorithm={name}", "--cfg", "job").out)
    config["algorithm"] |= (needs := NEEDS.get(name, {}))
    expected = Settings(network=Network(activation="identity"), algorithm=ALGORITHMS[name](**needs))
    assert Job.from_config(config, Path()).settings == expected


def test_a_stored_config_runs_again(neuroevo, sales):
    neuroevo("train", sales, *SERIES, *QUICK, "seed=3", "out=first")
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/again.yaml").write_text(
        "# @package _global_\ndefaults: [override /problem: series]\n"
        + Path("first/config.yaml").read_text()
    )
    neuroevo("train", "--config-dir", "mine", "experiment=again", "out=second")
    assert result("second")["loss"] == result("first")["loss"]


def test_a_warm_start_begins_where_a_model_left_off(neuroevo, sales):
    neuroevo("train", sales, *SERIES, *QUICK, "network.hidden=3", "problem.validation=0", "out=old")
    again = ("train", sales, *SERIES, *QUICK, "warm_start=old", "problem.validation=0", "seed=1")
    neuroevo(*again, "out=new")
    assert result("new")["network"] == "12-3-1"
    assert checkpoint("new").history[0, 0] == result("old")["loss"] > result("new")["loss"]
    assert "other inputs" in neuroevo(*again, "problem.lags=3", "out=short", status=2).err


def test_help_names_every_group(neuroevo):
    assert "neuroevo train" in neuroevo("--help").out
    text = neuroevo("train", "--help").out
    assert all(path.stem in text for path in CONF.glob("[eap]*/*.yaml"))
