"""Fronts and archives on the command line."""

import sys
from pathlib import Path

import moocore
import numpy as np
import pytest

from tests.commands.running import QUICK, checkpoint, curve, events, result, rows
from tests.reference import same_bits

SOURCE = """
def corners(x, count=2):
    return (x[:, None] - x.new_ones(4, 4).tril()[:count]).square().sum(2)

def line(x):
    return x.sum(1), -x.sum(1)
"""
FUNCTION = ("train", "problem.function=several.corners", "problem.genes=4", *QUICK)
FRONT = (*FUNCTION, "algorithm=nsga2")
ARCHIVE = (*FUNCTION, "algorithm=map_elites", "algorithm.measures=[0,9]", "algorithm.cells=12")


@pytest.fixture(autouse=True)
def with_the_function(in_an_empty_folder, monkeypatch):
    Path("several.py").write_text(SOURCE)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("several", None)


def table(path, *columns):
    return np.array([[float(row[name]) for name in columns] for row in rows(path)])


def test_a_front_is_saved_logged_drawn_and_resumed(neuroevo):
    command = (*FRONT, "algorithm.reference=[2,2]")
    assert "front.csv has 32 solutions" in neuroevo(*command, "plots=true", "out=run").out
    losses = table("run/front.csv", "loss 1", "loss 2")
    genes = table("run/front.csv", *(f"gene {gene}" for gene in range(4)))
    assert losses[:, 1] == pytest.approx(((genes - [1, 1, 0, 0]) ** 2).sum(1), abs=1e-6)
    volume = pytest.approx(moocore.hypervolume(losses, [2, 2]))
    assert result("run")["statistics"]["hypervolume"] == volume
    assert curve("run", "search/hypervolume")[-1] == curve("run", "result/hypervolume")[0]
    assert curve("run", "search/hypervolume")[-1] == (20, volume)
    assert events("run").Tags()["images"] == ["front"]

    for generations in (7, 20):
        neuroevo(*command, f"stop.generations={generations}", "out=halves")
    assert same_bits(checkpoint("run"), checkpoint("halves"))
    assert "front.png" in neuroevo("report", "halves").out
    for name in ("front.csv", "front.png"):
        assert Path("run", name).read_bytes() == Path("halves", name).read_bytes()


@pytest.mark.parametrize(
    "command",
    [
        (*FRONT, "+problem.options.count=3"),
        (*FRONT, "+problem.options.count=4"),
        ARCHIVE,
        (*ARCHIVE, "+problem.options.count=4", "algorithm.measures=[[0,9],[0,9],[0,9]]"),
    ],
)
def test_any_number_of_losses_or_measures_is_drawn(neuroevo, command):
    neuroevo(*command, "plots=true", "out=run")
    found = result("run")["set"]
    assert Path(f"run/{found['kind']}.png").read_bytes().startswith(b"\x89PNG")
    assert len(rows(f"run/{found['kind']}.csv")) == found["solutions"]


def test_an_archives_figures_are_those_of_its_table(neuroevo):
    neuroevo(*ARCHIVE, "algorithm.reference=5", "out=run")
    losses = table("run/archive.csv", "loss")
    expected = {"qd_score": (5 - losses).clip(0).sum(), "coverage": len(losses) / 12}
    assert result("run")["statistics"] == pytest.approx(expected)
    for name, value in expected.items():
        assert curve("run", f"search/{name}")[-1][1] == pytest.approx(value)


def test_a_table_gives_error_against_weights(neuroevo, sales):
    neuroevo("train", sales, "problem.target=syrup", "algorithm=nsga2", *QUICK, "out=run")
    front = table("run/front.csv", "loss", "weights in use", "validation loss")
    assert len(front) > 1
    assert (np.diff(front[:, :2], axis=0) * [1, -1] > 0).all()


def test_a_users_file_is_not_overwritten(neuroevo):
    Path("run").mkdir()
    Path("run/front.csv").write_text("mine")
    assert "front.csv" in neuroevo(*FRONT, "out=run", status=2).err
    assert Path("run/front.csv").read_text() == "mine"


@pytest.mark.parametrize("given", [True, False])
def test_a_sweep_ranks_fronts_from_one_reference(neuroevo, given):
    options = ["algorithm.reference=[9,9]"] * given
    swept = ("seed=0,1,2", "algorithm.population=4,32", "out=sweep")
    printed = neuroevo(*FRONT, *options, "-m", *swept).out
    assert "median hypervolume" in printed
    assert printed.index("population=32 ") < printed.index("population=4 ")
    jobs = rows("sweep/results.csv")
    fronts = [table(f"sweep/{job['job']}/front.csv", "loss 1", "loss 2") for job in jobs]
    every = np.concatenate(fronts)
    reference = [9, 9] if given else every.max(0) + np.ptp(every, axis=0) / 10
    expected = [moocore.hypervolume(front, reference) for front in fronts]
    assert [float(job["hypervolume"]) for job in jobs] == pytest.approx(expected)

    neuroevo("report", "sweep")
    assert Path("sweep/report.html").read_text("utf-8").count("<img") == 1 + given
    earlier = neuroevo("report", "sweep", "evaluations=64", status=0 if given else 2)
    assert given or "algorithm.reference" in earlier.err


def test_a_front_that_outgrows_its_reference_is_noted_and_ranked_by_all_of_it(neuroevo):
    line = (*FRONT, "problem.function=several.line", "problem.genes=100", "algorithm.bounds=[0,1]")
    printed = neuroevo(*line, "stop.generations=200", "out=run").out
    assert "solutions add nothing to its hypervolume" in printed
    neuroevo(*line, "-m", "stop.generations=10,200", "out=sweep")
    short, long = (float(job["hypervolume"]) for job in rows("sweep/results.csv"))
    assert long > short


def test_archives_on_other_grids_are_ranked_apart(neuroevo):
    printed = neuroevo(*ARCHIVE, "-m", "algorithm.cells=4,8", "seed=0,1", "out=sweep").out
    assert printed.count("median QD score") == 2
