"""Simulators and Gymnasium's environments on the command line."""

import inspect
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neuroevo import Model, Settings, Stop, train_policy
from tests.commands.running import checkpoint, result, rows
from tests.reference import same_bits
from tests.simulators.test_episodes import Heater

HEADER = "from dataclasses import dataclass\nfrom neuroevo import ops\n"
SMALL = ("algorithm.population=6", "problem.episodes=3", "problem.test_episodes=4")
HEATER = ("train", "problem.simulator=room.Heater", *SMALL)


@pytest.fixture(autouse=True)
def own_file(monkeypatch, in_an_empty_folder):
    Path("room.py").write_text(HEADER + inspect.getsource(Heater))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("room", None)


def test_a_swept_option_packs_and_resumes_as_if_alone(neuroevo):
    for generations in (2, 5):
        stop = f"stop.generations={generations}"
        neuroevo(*HEATER, stop, "-m", "+problem.options.leak=0.1,0.3", "out=s")
    neuroevo(*HEATER, stop, "+problem.options.leak=0.3", "out=alone")
    (swept,) = Path("s").glob("*leak=0.3")
    assert same_bits(checkpoint(swept), checkpoint("alone"))
    assert result(swept)["loss"] == result("alone")["loss"]
    neuroevo("report", "s")
    assert "validation rows" not in Path("s/report.html").read_text("utf-8")


def test_python_has_the_defaults_of_the_command(neuroevo):
    neuroevo(*HEATER[:2], "stop.generations=1", "plots=false", "out=run")
    ours = train_policy(Heater(), Settings(stop=Stop(generations=1)))
    assert (ours.loss, ours.evaluations) == (result("run")["loss"], result("run")["evaluations"])


def test_a_run_plots_an_episode_that_its_model_repeats(neuroevo):
    printed = neuroevo(*HEATER, "stop.generations=3", "plots=true", "out=run").out
    assert "policy (1-12-1) for Heater" in printed
    episode = rows("run/episode.csv")
    assert len(episode) == Heater.steps
    assert Path("run/episode.png").read_bytes() in next(Path("run").glob("events*")).read_bytes()
    warmth = np.array([5 * float(row["input"]) + 20 for row in episode])
    assert float(episode[-2]["total cost"]) == pytest.approx(((warmth[1:] - 20) ** 2).sum())
    predicted = neuroevo("predict", "run", "run/episode.csv").out.splitlines()[1:]
    actions = [float(row["action"]) for row in episode]
    assert [float(line.split(",")[-1]) for line in predicted] == pytest.approx(actions, rel=1e-5)


def test_an_edited_simulator_does_not_go_on_but_can_start_warm(neuroevo):
    neuroevo(*HEATER, "stop.generations=20", "out=run")
    del sys.modules["room"]
    Path("room.py").write_text(Path("room.py").read_text().replace("0.1 *", "0.11 *"))
    assert "another out=" in neuroevo(*HEATER, "stop.generations=30", "out=run", status=2).err
    neuroevo(*HEATER, "stop.generations=0", "warm_start=run", "out=next")
    assert checkpoint("next").history[0, 0] < 0.8 * checkpoint("run").history[0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["problem=simulator"], "swingup"),
        (["problem.simulator=pendulum", "+problem.options.lenght=2"], "lenght"),
        (["problem.simulator=lost_sales", "+problem.options.demand=normal"], "geometric"),
        (["problem.simulator=room.ops"], "lacks steps"),
        (["problem.env=Nowhere-v0"], "cannot be made"),
    ],
)
def test_mistakes_are_named(neuroevo, arguments, message):
    assert message in neuroevo("train", *arguments, status=2).err


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_an_environment_of_any_spaces_runs_and_resumes_exactly(neuroevo, env):
    given = ("train", f"problem.env={env}", "problem.steps=15", *SMALL)
    for generations, out in ((1, "a"), (3, "a"), (3, "b")):
        neuroevo(*given, f"stop.generations={generations}", f"out={out}")
    assert same_bits(checkpoint("a"), checkpoint("b"))


def test_a_gymnasium_policy_earns_what_is_reported(neuroevo):
    import gymnasium

    neuroevo(
        "train",
        "problem.env=CartPole-v1",
        "problem.steps=100",
        "stop.generations=8",
        "plots=true",
        "out=run",
    )
    model, env, total = Model.load("run/model.safetensors"), gymnasium.make("CartPole-v1", 100), 0
    for seed in range(10):
        (seen, _), done = env.reset(seed=seed), False
        while not done:
            seen, reward, ended, cut, _ = env.step(model.predict([seen])[0])
            total, done = total + reward, ended or cut
    assert -total / 10 == pytest.approx(result("run")["loss"], rel=0.1)
    assert total > 900
    assert {row["action"] for row in rows("run/episode.csv")} == {"0", "1"}


def test_a_policy_finds_the_columns_of_a_frame_by_name(tmp_path):
    found = train_policy("pendulum", Settings(stop=Stop(generations=1)), out=tmp_path / "run")
    seen = pd.DataFrame({"spin": [2.0], "sin": [0.6], "cos": [0.8]})
    for model in (found.model, Model.load(tmp_path / "run/model.safetensors")):
        assert model.predict(seen) == model.predict([[0.8, 0.6, 2.0]])
