"""The user's function, loss, network and algorithm, by their dotted names."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from neuroevo import DE, Model, Settings, Stop, UserError, minimize, train
from tests.commands.running import (
    QUICK,
    checkpoint,
    contents,
    curve,
    in_background,
    result,
    rows,
    wait_for,
)
from tests.reference import same_bits

MINE = """
import torch
from torch import nn
from neuroevo import ops
from helpers import CENTRE

def bowl(x, shift=0.0):
    assert shift >= 0, "no negative shifts"
    return ((x - CENTRE - shift) ** 2).sum(1)

def noisy(x, draws):
    return bowl(x) + draws.normal()

def pinball(outputs, targets):
    return torch.maximum(0.9 * (targets - outputs), 0.1 * (outputs - targets)).mean()

def leaky(x):
    return ops.maximum(x, 0.1 * x)

class Net(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.frozen, self.head = nn.Linear(inputs, 8).requires_grad_(False), nn.Linear(8, outputs)

    def forward(self, rows):
        return self.head(self.frozen(rows).tanh())
"""
BOWL = ("problem=function", "problem.function=mine.bowl", "problem.genes=3")
PAGE = Path(__file__).parents[2] / "docs" / "guides" / "algorithm.md"


@pytest.fixture(autouse=True)
def own_files(tmp_path, monkeypatch, in_an_empty_folder):
    Path("mine.py").write_text(MINE)
    Path("helpers.py").write_text("CENTRE = 0.5\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    forget()


def the_manuals_algorithm():
    return re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[0]


def forget():
    for name in ("mine", "helpers", "entropy"):
        sys.modules.pop(name, None)


def test_a_function_is_a_job_like_any_other(neuroevo):
    printed = neuroevo(
        "train",
        *BOWL[1:],
        "+problem.options.shift=1",
        "algorithm=cmaes",
        "stop.evaluations=3200",
        "out=run",
    ).out
    assert "3 genes to minimise mine.bowl" in printed
    assert result("run")["genome"] == pytest.approx([1.5] * 3, abs=1e-3)
    assert [float(row["value"]) for row in rows("run/genome.csv")] == result("run")["genome"]
    assert len(curve("run")) == 100
    Path("run/loss.png").unlink()
    assert "loss.png" in neuroevo("report", "run").out
    assert not Path("__pycache__").exists()


def test_a_sweep_ranks_its_jobs_and_its_winner_runs_alone_to_the_same_bits(neuroevo):
    swept = ("-m", "seed=0,1", "algorithm.mutation_rate=0,0.3", "+problem.options.shift=0,1")
    assert "problem.options.shift=1" in neuroevo("train", *BOWL, *QUICK, *swept, "out=sweep").out
    neuroevo("report", "sweep")
    command = re.search(r"neuroevo (train [^<]*)", Path("sweep/report.html").read_text("utf-8"))[1]
    neuroevo(*shlex.split(command), "out=alone")
    ours = [row for row in rows("sweep/results.csv") if row["problem.options.shift"] == "0"]
    winner = min(ours, key=lambda row: float(row["loss"]))["job"]
    assert same_bits(checkpoint("alone"), checkpoint(f"sweep/{winner}"))


def test_only_the_jobs_whose_function_raises_fail(neuroevo):
    neuroevo(
        "train", *BOWL, *QUICK, "-m", "seed=0,1", "+problem.options.shift=-1,1", "out=s", status=1
    )
    outcomes = [(row["status"], "no negative" in row["error"]) for row in rows("s/results.csv")]
    assert outcomes == [("failed", True), ("ok", False)] * 2


def test_a_killed_sweep_of_a_noisy_function_goes_on(neuroevo):
    job = (
        *BOWL,
        "problem.function=mine.noisy",
        "problem.noisy=true",
        "algorithm=de",
        "-m",
        "seed=0,1",
    )
    with in_background(
        "train", *job, "stop.generations=1e6", "checkpoint_seconds=0", "out=s"
    ) as process:
        wait_for(Path("s/seed=1/checkpoint.safetensors").exists, process)
    last = f"stop.generations={max(checkpoint(f's/seed={seed}').generation for seed in (0, 1)) + 3}"
    neuroevo("train", *job, last, "out=s")
    neuroevo("train", *job[:-2], "seed=1", last, "plots=false", "out=alone")
    assert same_bits(checkpoint("alone"), checkpoint("s/seed=1"))
    assert result("alone")["loss"] == result("s/seed=1")["loss"]


@pytest.mark.parametrize("file", ["mine.py", "helpers.py"])
def test_a_changed_source_file_is_a_changed_config(neuroevo, file):
    neuroevo("train", *BOWL, *QUICK, "out=run")
    forget()
    neuroevo("train", *BOWL, *QUICK, "stop.generations=30", "out=run")
    forget()
    before = contents("run")
    Path(file).write_text(Path(file).read_text().replace("0.", "1."))
    assert "code has changed" in neuroevo("train", *BOWL, *QUICK, "out=run", status=2).err
    assert contents("run") == before


def test_jobs_are_ranked_at_equal_evaluations(neuroevo):
    neuroevo(
        "train",
        *BOWL,
        "algorithm=cmaes",
        "stop.generations=30",
        "-m",
        "algorithm.population=8,400",
        "out=s",
    )
    for arguments, winner in (((), "400"), (("evaluations=248",), "8")):
        neuroevo("report", "s", *arguments)
        page = Path("s/report.html").read_text("utf-8")
        assert re.search(r"neuroevo train [^<]*population=(\d+)", page)[1] == winner


def test_an_own_loss_and_activation_are_ranked_apart_and_predict_without_their_code(
    neuroevo, sales
):
    job = (sales, "problem.target=syrup", "network.activation=mine.leaky", *QUICK)
    printed = neuroevo("train", *job, "-m", "loss=mse,mine.pinball", "seed=0,1", "out=s").out
    assert printed.count("median validation loss") == 2
    assert result("s/loss=mine.pinball,seed=0")["loss_function"] == "mine.pinball"
    Path("mine.py").unlink()
    forget()
    assert len(neuroevo("predict", "s/loss=mse,seed=0", sales).out.splitlines()) == 105


def test_an_own_network_is_loaded_only_when_it_is_named(neuroevo, sales):
    neuroevo("train", sales, "problem.target=syrup", "network=mine.Net", *QUICK[:2], "out=run")
    forget()
    assert "network=DOTTED.NAME" in neuroevo("predict", "run", sales, status=2).err
    assert "mine" not in sys.modules
    neuroevo("predict", "run", sales, "network=mine.Net", "out=again.csv")
    trained = {row["row"]: float(row["predicted"]) for row in rows("run/predictions.csv")}
    assert {row["row"]: float(row["predicted"]) for row in rows("again.csv")} == pytest.approx(
        trained
    )


def test_the_manuals_algorithm_is_swept_and_resumed(neuroevo):
    source = the_manuals_algorithm()
    assert len(source.splitlines()) < 40
    assert not re.search(r"neuroevo\.\w", source)
    Path("entropy.py").write_text(source)
    job = ("train", *BOWL, "algorithm=entropy.CEM", "plots=false")
    for stop in ("stop.generations=20", "stop.generations=60"):
        neuroevo(*job, stop, "-m", "seed=0,1", "algorithm.memory=0.5,0.7", "out=s")
    neuroevo(*job, stop, "seed=1", "algorithm.memory=0.5", "out=alone")
    assert same_bits(checkpoint("alone"), checkpoint("s/algorithm.memory=0.5,seed=1"))
    assert result("alone")["genome"] == pytest.approx([0.5] * 3, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("problem.function=mine.bwol", "Did you mean bowl?"),
        ("problem.function=mien.bowl", "no mien.py in"),
        ("problem.function=mine.py", "such as mine.thing"),
        ("problem.function=broken.f", "line 2 of"),
        ("problem.genes=null", "problem.genes=30"),
        ("problem.options.shift=1", "+problem.options.shift="),
        ("+problem.options.shfit=1", "unexpected keyword argument 'shfit'"),
        ("algorithm=mine.Net", "subclass of neuroevo.Algorithm"),
        ("algorithm.bounds=[0,[1,2]]", "2 genes, but there are 3"),
        ("mine.py", "reads no file"),
    ],
)
def test_mistakes_name_their_cause(neuroevo, arguments, message):
    Path("broken.py").write_text("x = 0\ny = 1 / x\n")
    assert message in neuroevo("train", *BOWL, arguments, "out=run", status=2).err
    assert not contents("run")


def test_minimize_leaves_the_commands_folder_and_goes_on_from_it():
    calls = []

    def search(centre, generations, **options):
        def bowl(x):
            calls.append(len(x))
            return ((x - centre) ** 2).sum(1)

        return minimize(
            bowl, 3, Settings(algorithm=DE(), stop=Stop(generations=generations)), **options
        )

    assert (
        search(1, 10**6, out="run", callback=lambda so_far: so_far.generations > 0).generations == 1
    )
    found = search(1, 9, out="run")
    assert search(1, 9, out="run").loss == found.loss == result("run")["loss"]
    assert sum(calls) == found.evaluations
    assert same_bits(found.snapshot, search(1, 9).snapshot)
    assert [step for step, _ in curve("run")] == list(range(10))
    with pytest.raises(UserError, match="code has changed"):
        search(2, 20, out="run")


def test_train_leaves_the_commands_folder_and_goes_on_from_it(neuroevo):
    x = np.random.default_rng(0).normal(size=(50, 2))
    for generations in (3, 8):
        found = train(x, x[:, 0] > 0, Settings(stop=Stop(generations=generations)), out="run")
    assert found.loss == train(x, x[:, 0] > 0, Settings(stop=Stop(generations=8))).loss
    assert (Model.load("run/model.safetensors").predict(x) == found.model.predict(x)).all()
    assert result("run")["metrics"]["train"]["accuracy"] > 0.9
    Path("new.csv").write_text("x2,x1\n0,2\n")
    neuroevo("predict", "run", "new.csv", "out=new predictions.csv")
    (row,) = rows("new predictions.csv")
    assert float(row["probability_True"]) == pytest.approx(
        found.model.predict_proba([[2, 0]])[0, 1]
    )
    with pytest.raises(UserError, match="other data"):
        train(x, x[:, 1] > 0, out="run")
