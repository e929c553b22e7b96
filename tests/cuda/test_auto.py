"""`device=auto` on a machine that seems to have a card."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from neuroevo import CMAES, GA, Hybrid, Network, Settings, Stop, formula, minimize, train
from neuroevo.engine.devices import placed
from neuroevo.engine.runs import Run
from neuroevo.networks.examples import Examples
from neuroevo.tasks.formulas import function_instance
from neuroevo.tasks.preparation import Prepared

ROWS = np.random.default_rng(0).normal(size=(200, 13))
DATA = (ROWS[:, 1:], ROWS[:, 0])


def on_rows(**settings):
    return Run(Prepared(Examples.from_arrays(DATA), Settings(**settings)), Settings(**settings))


def chosen(*runs):
    return {run.settings.device for run in placed(runs)}


def test_a_brief_run_never_asks_after_cuda(monkeypatch):
    for query in ("is_available", "device_count", "get_device_properties"):
        monkeypatch.setattr(torch.cuda, query, Mock(side_effect=AssertionError))
    settings = Settings(stop=Stop(generations=3), backend="bmm")
    assert train(*DATA, settings).device == "cpu"
    assert minimize(lambda x: (x**2).sum(1), 3, settings).device == "cpu"


@pytest.mark.parametrize(
    ("settings", "device"),
    [
        ({}, "cpu"),
        ({"algorithm": Hybrid()}, "cpu"),
        ({"device": "cuda"}, "cuda"),
        ({"algorithm": GA(population=65536)}, "auto"),
        ({"algorithm": GA(population=65536), "stop": Stop(evaluations=10**6)}, "cpu"),
        ({"algorithm": Hybrid(steps=2000)}, "auto"),
        ({"network": Network(hidden=[256, 256])}, "auto"),
        ({"network": Network(hidden=[256]), "algorithm": CMAES()}, "auto"),
        ({"stop": Stop(generations=None, patience=9)}, "auto"),
        ({"stop": Stop(generations=None, seconds=1)}, "cpu"),
    ],
    ids=str,
)
def test_long_work_is_left_to_a_card(settings, device):
    assert chosen(on_rows(**settings)) == {device}


def test_the_runs_of_one_command_count_together():
    assert chosen(*[on_rows()] * 1000) == {"auto"}


def test_a_function_that_cannot_be_tried_is_left_to_a_card():
    seen = []
    functions = (formula(lambda x: x[0] * x[1]), lambda x: seen.append(x) or x.sum(1))
    runs = [Run(function_instance(function, 2), Settings()) for function in functions]
    assert [chosen(run) for run in runs] == [{"cpu"}, {"auto"}]
    assert not seen


def test_a_resumed_run_keeps_its_device():
    saved = train(*DATA, Settings(stop=Stop(generations=0), backend="bmm")).snapshot
    long = on_rows(stop=Stop(generations=10**9))
    assert chosen(replace(long, saved=saved)) == {"cpu"}
    assert chosen(replace(on_rows(), saved=replace(saved, device="cuda:0"))) == {"auto"}
