import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands.running import contents

MISTAKES = {
    "trian": "Did you mean train",
    "train algorithm.populaton=3": "Did you mean algorithm.population",
    "train population=3": "Did you mean algorithm.population",
    "train +algorithm.populaton=3": "Did you mean population",
    "train problem.target=x": "problem=series or problem=system or problem=table",
    "train scheme=2 algorithm=de": "no setting algorithm.selection for algorithm=de",
    "train problem=serie": "Did you mean series",
    "train problem=7": "problem=7 is not known",
    "train scheme=4": "Choose from 1, 2, 3",
    "train experiment=ar6": "Did you mean ar6_",
    "train algorithm.population=1": "whole number from 2",
    "train algorithm.population=many": "whole number",
    "train algorithm.population=100000000 network.hidden=[99,99]": "GB",
    "train algorithm.mutation_rate=1.5": "from 0 to 1",
    "train algorithm.crossover=twopoint": "Did you mean two_point",
    "train algorithm.elites=256": "count from 0 to 255",
    "train algorithm.bounds=3": "two numbers",
    "train network=wide": "group of settings",
    "train network.hidden=12,6": "brackets",
    "train network.hidden=[12,6": "Cannot read",
    "train network.hidden=[-1]": "1 or more",
    "train network.activation=softmax": "Choose from",
    "train network.output=sigmoid scaling=none": "from 0 to 1",
    "train stop.generations=null": "never end",
    "train stop.generations=-1": "whole number",
    "train stop.patience=None": "write null",
    "train --target x": "no flag --target",
    "train -m seed=range(1,2,0)": "Cannot expand",
    "train seed=0,1": "Add -m",
    "train seed=range(3)": "-m",
    "train seed=${nowhere}": "nowhere",
    "train seed=-1": "whole number",
    "train seed = 1": "none around =",
    "train device=gpu": "cuda:N",
    "train device=cuda:99": "device=cpu",
    "train dtype=float16": "Did you mean float",
    "train backend=fused dtype=float64": "backend=bmm",
    "train experiment=ar6_printed dtype=float32": "dtype=float64",
    "train loss=cross_entropy": "needs classes",
    "train plots=maybe": "true or false",
    "train out=": "name of a folder",
    "train out=sales.csv": "is a file",
    "train out=sales.csv/run": "is a file",
    "train cluster.address=tcp://127.0.0.1:1": "Add -m",
    "train problem=series": "needs a file",
    "train missing.csv problem.target=x": "missing.csv",
    "train . problem.target=x": "not a file",
    "train sales.csv": "pills, syrup",
    "train sales.csv problem=ar": "problem=series",
    "train sales.csv problem=series problem.target=pils": "Did you mean pills",
    "train sales.csv problem=series problem.target=pills problem.lags=500": "lags",
    "train sales.csv problem.target=level loss=mape": "not classes",
    "train sales.csv problem.target=pills problem.test=0.9": "no rows to train on",
    "train -m seed=0,1 algorithm.population=8,1": "population=1",
    "train -m seed=1,1": "each value once",
    "train -m seed=range(0)": "no jobs",
    "train -m seed=range(999) algorithm.population=range(2,999)": "at most",
    "train -m seed=interval(0,1)": "Optuna",
    "train -m sales.csv problem=series problem.target=pills,cream": "cream",
    "predict": "usage: neuroevo predict",
    "predict nowhere sales.csv": "no model",
    "predict sales.csv sales.csv": "not a neuroevo model",
    "predict sales.csv .": "model comes first: neuroevo predict . sales.csv",
    "predict . sales.csv ouy=x": "Did you mean out",
    "report .": "neither a sweep nor a finished run",
    "bench workloads=tiny": "Choose from",
    "bench layers=12": "layers=12,9,1",
    "bench populations=1e3": "whole numbers",
}


@pytest.mark.parametrize(("command", "message"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_gets_a_short_message_and_changes_nothing(neuroevo, sales, command, message):
    before = contents(".")
    error = neuroevo(*command.split(), status=2).err
    assert message in error
    assert error.count("\n") == 1
    assert len(error) < 350
    assert contents(".") == before
    assert not list(Path().glob("outputs/*"))


@pytest.mark.parametrize(
    "arguments",
    ["--help", "train --help", "train seed=x", "train -m seed=x,y", "train no.csv", "predict a b"],
)
def test_help_and_config_mistakes_do_not_wait_for_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "neuroevo", *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "neuroevo.cli" in imported
    assert not imported & {"torch", "numba", "pandas", "matplotlib"}


def test_a_run_with_no_finite_loss_fails_with_a_message(neuroevo):
    assert "finite" in neuroevo("train", "algorithm.start_range=[1e30,2e30]", status=2).err
