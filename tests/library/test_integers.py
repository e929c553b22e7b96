"""Whole-numbered genes. That every algorithm keeps them whole is among the shared tests."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from neuroevo import (
    CMAES,
    DE,
    GA,
    PGPE,
    PSO,
    SNES,
    Hybrid,
    Network,
    OpenES,
    Search,
    Settings,
    Stop,
    UserError,
    identify,
    minimize,
    train,
)

STILL = [GA(population=32, mutation_rate=0), DE(population=16), PSO(), Hybrid(learning_rate=1e-9)]
STILL += [kind(step=1e-9) for kind in (CMAES, SNES, PGPE, OpenES)]
STILL += [CMAES(step=1e-9, separable=True)]


@pytest.mark.parametrize("algorithm", STILL, ids=lambda each: each.name)
def test_a_search_that_has_collapsed_on_one_plateau_leaves_it(algorithm):
    centre = torch.tensor([3.0, -2, 0, 4])
    stuck = replace(algorithm, integers=True, start_range=(0, 1e-3), bounds=(-9, 9))
    settings = Settings(algorithm=stuck, stop=Stop(target=0), device="cpu")
    known = np.zeros((algorithm.population, 4))
    found = minimize(lambda x: (x - centre).square().sum(1), 4, settings, known=known)
    assert found.genome.tolist() == centre.tolist()


@pytest.mark.parametrize("algorithm", [GA(), DE(), PSO(), CMAES(), SNES()], ids=lambda a: a.name)
def test_the_other_genes_converge_beside_them(algorithm):
    mixed = replace(algorithm, integers=np.array([True, False, True, False]), bounds=(-0.5, 3.7))
    centre, stop = torch.tensor([2.4, 2.4, 9, 1e-3]), Stop(generations=150)
    settings = Settings(algorithm=mixed, stop=stop, device="cpu")
    found = minimize(lambda x: (x.double() - centre).square().sum(1), 4, settings)
    assert found.genome.tolist() == pytest.approx([2, 2.4, 3, 1e-3], abs=1e-3)


@pytest.mark.parametrize("least", [-1, 2**23 + 1])
def test_each_whole_number_is_as_likely_at_the_start(least):
    swarm = PSO(population=3000, integers=[0], bounds=(least, least + 2))
    values, counts = Search(2, Settings(algorithm=swarm)).ask()[:, 0].unique(return_counts=True)
    assert values.tolist() == [least, least + 1, least + 2]
    assert least > 0 or counts.tolist() == pytest.approx([1000] * 3, rel=0.1)


def test_a_networks_weights_are_whole_even_where_a_line_fits_better():
    x = np.linspace(-1, 1, 40)
    line = {"network": Network(hidden=[]), "scaling": "none", "start": "linear"}
    settings = Settings(algorithm=CMAES(integers=True), stop=Stop(generations=40), **line)
    assert train(x, 2.2 * x - 0.9, settings).model.genome.tolist() == [2, -1]


def test_an_ensembles_members_are_whole():
    u = np.random.default_rng(0).uniform(-2, 2, 100)
    settings = Settings(algorithm=DE(population=6, integers=True), stop=Stop(generations=2))
    genomes = identify(u, np.tanh(np.roll(u, 1)), settings, members=2).population["genomes"]
    assert genomes.any()
    assert (genomes % 1 == 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"integers": 2}, r"such as \[0,3\]"),
        ({"integers": [1, 0, 1]}, "each once"),
        ({"integers": [-1]}, "from 0"),
        ({"integers": [3]}, "does not fit 3 genes"),
        ({"integers": [True, False]}, "does not fit 3 genes"),
        ({"integers": [1], "bounds": (0.2, 0.8)}, "no whole number"),
        ({"integers": [1], "bounds": (0, 1e9)}, "16,777,216, where float32 skips"),
    ],
)
def test_mistakes_name_their_cause(options, message):
    with pytest.raises(UserError, match=message):
        Search(3, Settings(algorithm=GA(**options)))


def test_two_places_are_not_taken_for_two_switches():
    with pytest.raises(UserError, match="read in two ways"):
        minimize(lambda x: x.sum(1), 2, Settings(algorithm=DE(integers=[1, 0])))
