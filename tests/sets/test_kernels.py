"""Fronts, hypervolumes and archives on each backend, against plain definitions and moocore."""

import moocore
import numpy as np
import pytest
import torch

from neuroevo.backends import choose_backend
from neuroevo.operators import pareto
from neuroevo.operators.archives import no_elites
from tests.reference import random_task


@pytest.fixture
def backend(place):
    return choose_backend(place["backend"], random_task(device=place["device"]), for_set=True)


def textbook_keys(points, violations):
    """Each point's (violation, front, -crowding), by Deb's definitions."""
    keys = {at: (violations[at], 0, 0) for at in np.flatnonzero(violations)}
    left, depth = sorted(np.flatnonzero(violations == 0), key=lambda at: tuple(points[at])), 0
    while left:
        front = [a for i, a in enumerate(left) if not (points[left[:i]] <= points[a]).all(1).any()]
        crowding = dict.fromkeys(front, 0.0)
        for values in points.T:
            order = sorted(front, key=values.__getitem__)
            for before, at, after in zip(order, order[1:], order[2:], strict=False):
                crowding[at] += (values[after] - values[before]) / (np.ptp(values[front]) or 1)
            crowding[order[0]] = crowding[order[-1]] = np.inf
        keys |= {at: (0, depth, -crowding[at]) for at in front}
        left, depth = [at for at in left if at not in front], depth + 1
    return [keys[at] for at in range(len(points))]


@pytest.mark.parametrize("objectives", [2, 3, 5])
@pytest.mark.parametrize("count", [1, 2, 7, 90])
def test_keys_sort_by_violation_front_and_crowding(backend, objectives, count):
    draws = np.random.default_rng(count)
    points = draws.normal(size=(3, count, objectives))
    violations = draws.choice([0, 0, 0, 0, 1e-30, 2, np.inf], (3, count))
    given = (torch.tensor(each, device=backend.task.device) for each in (points, violations))
    keys = backend.pareto_keys(*given, count).cpu().numpy()
    for own, *run in zip(keys, points, violations, strict=True):
        expected = textbook_keys(*run)
        assert [expected[at] for at in own.argsort()] == sorted(expected)
        assert list(own < pareto.FIRST_FRONT) == [key[:2] == (0, 0) for key in expected]
        if (run[1] == 0).any():
            assert run[0][own.argmin(), 0] == run[0][run[1] == 0, 0].min()


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_ties_and_copies_rank_alike_on_every_backend(backend, objectives):
    points = torch.tensor(np.random.default_rng(0).integers(0, 5, (2, 120, objectives))).float()
    none = torch.zeros(2, 120)
    keys = backend.pareto_keys(points.to(backend.task.device), none.to(backend.task.device), 120)
    torch.testing.assert_close(keys.cpu(), pareto.pareto_keys(points, none, 120))
    first = keys[0].cpu() < pareto.FIRST_FRONT
    assert first.tolist() == moocore.is_nondominated(points[0], keep_weakly=False).tolist()


@pytest.mark.parametrize(("sides", "error"), [(2, 1e-12), (3, 1e-12), (4, 0.01), (6, 0.03)])
@pytest.mark.parametrize("rounding", [1, 9])
def test_the_hypervolume_is_moocores(backend, sides, error, rounding):
    points = abs(np.random.default_rng(sides).normal(size=(3, 70, sides)))
    points = (points / np.linalg.norm(points, axis=2, keepdims=True)).round(rounding)
    reference = np.array([0.9, *range(1, sides)])
    given = (torch.tensor(each, device=backend.task.device) for each in (points, reference[None]))
    expected = [moocore.hypervolume(run, reference) for run in points]
    assert backend.hypervolume(pareto.gains(*given)).tolist() == pytest.approx(expected, rel=error)


def test_an_archive_keeps_the_first_of_the_best_in_each_cell(backend):
    draws, device, cells = np.random.default_rng(0), backend.task.device, 30
    kept, archive = [{}, {}], None
    for _ in range(6):
        genomes, cell = draws.normal(size=(2, 20, 3)), draws.integers(0, cells, (2, 20))
        losses = np.stack([draws.choice([1, 2, 3, 9, np.inf], (2, 20)), genomes[:, :, 0]], 2)
        given = [torch.tensor(each, device=device) for each in (genomes, losses, cell)]
        archive = archive or no_elites(*given[:2], cells, given[1].new_full((2, 1), 5))
        backend.insert(archive, *given)
        for run, index in np.ndindex(2, 20):
            if losses[run, index, 0] < kept[run].get(cell[run, index], [np.inf])[0]:
                kept[run][cell[run, index]] = [*losses[run, index], *genomes[run, index]]
    rows = torch.cat([archive.elite_losses, archive.elites], 2)
    for run, own in enumerate(kept):
        assert archive.filled[run, : archive.coverage[run]].tolist() == list(own)
        assert rows[run, list(own)].tolist() == list(own.values())
        assert archive.qd_score[run] == sum(max(0, 5 - row[0]) for row in own.values())
