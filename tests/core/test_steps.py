"""The steps of SNES, OpenES and PSO, worked out again from the candidates that they ask for."""

import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from neuroevo import PSO, SNES, OpenES, Search, Settings, UserError


def begun(algorithm, genes=5):
    search = Search(genes, Settings(algorithm=algorithm, dtype="float64", device="cpu"))
    generation(search)
    return search


def generation(search):
    candidates = search.ask().numpy()
    losses = (candidates - 0.3) ** 2 @ np.arange(1, candidates.shape[1] + 1)
    search.tell(losses)
    return candidates, losses


def test_snes_follows_the_natural_gradient():
    search, mean, step = begun(SNES(population=9, mean=1, step=0.5)), 1, 0.5
    for _ in range(5):
        candidates, losses = generation(search)
        noise = (candidates - mean) / step
        utility = np.maximum(0, np.log(9 / 2 + 1) - np.log(rankdata(losses)))
        utility = utility / utility.sum() - 1 / 9
        mean = mean + step * (utility @ noise)
        step = step * np.exp((3 + np.log(5)) / (5 * 5**0.5) / 2 * (utility @ (noise**2 - 1)))
        np.testing.assert_allclose(search.mean, mean, rtol=1e-10)


def test_openes_takes_the_steps_of_torchs_adam():
    search = begun(OpenES(population=12, mean=1, step=0.1, learning_rate=0.5, step_decay=0))
    mean = torch.ones(5, dtype=torch.float64)
    adam = torch.optim.Adam([mean], lr=0.05)
    for _ in range(5):
        candidates, losses = generation(search)
        np.testing.assert_allclose(candidates[-2:], [mean.numpy()] * 2, rtol=1e-6)
        noise = (candidates - mean.numpy()) / 0.1
        mean.grad = torch.tensor(((rankdata(losses) - 1) / 11 - 0.5) @ noise)
        adam.step()
        np.testing.assert_allclose(search.mean, mean, rtol=1e-6)


@pytest.mark.parametrize("neighbours", ["all", "ring"])
def test_a_particle_keeps_its_inertia_and_is_pulled_to_its_leader(neighbours):
    swarm = PSO(population=7, inertia=0.5, cognitive=0, social=1, neighbours=neighbours)
    search = Search(200, Settings(algorithm=swarm, dtype="float64", device="cpu"))
    places, least = generation(search)
    best, velocity = places.copy(), (np.roll(places, 1, 0) - places) / 2
    near = (np.arange(7)[:, None] + (range(7) if neighbours == "all" else [-1, 0, 1])) % 7
    for _ in range(3):
        pull = best[[each[least[each].argmin()] for each in near]] - places
        moved, losses = generation(search)
        shares = (moved - places - 0.5 * velocity)[pull != 0] / pull[pull != 0]
        assert np.quantile(shares, [0, 0.5, 1]) == pytest.approx([0, 0.5, 1], abs=0.05)
        best[losses < least], least = moved[losses < least], np.minimum(least, losses)
        places, velocity = moved, moved - places


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: OpenES(population=7), "even"),
        (lambda: OpenES(step_decay=1), "step_decay=1"),
        (lambda: SNES(learning_rate=0), "above 0"),
        (lambda: PSO(neighbours="rings"), "Did you mean ring"),
    ],
)
def test_mistakes_name_their_cause(attempt, message):
    with pytest.raises(UserError, match=message):
        attempt()
