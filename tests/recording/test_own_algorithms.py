"""A user's capturable algorithm, recorded, against the same one run by torch."""

import itertools
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pytest
import torch

from neuroevo import DE, Algorithm, Search, Settings, Stop, formula, minimize
from neuroevo.backends.cpu import queues
from neuroevo.errors import UserError


def bowl(x):
    return ((x - 0.7) ** 2).sum(1)


def ones(genomes):
    return torch.ones(len(genomes), 1, 1)


def shrinking(state, best):
    return state.spread * 0.9


@dataclass(frozen=True)
class Around(Algorithm):
    """Samples around the mean of its best, with a spread that is `first` and then `following`."""

    capturable = True

    population: int = 20
    first: Callable = ones
    following: Callable = shrinking

    class State(NamedTuple):
        genomes: torch.Tensor
        losses: torch.Tensor
        mean: torch.Tensor
        spread: torch.Tensor

    def init(self, genomes, losses, generation):
        return self.State(genomes, losses, genomes[:, :1], self.first(genomes))

    def ask(self, state, generation):
        return state.mean + state.spread * generation.normal(), None

    def tell(self, state, genomes, losses, notes):
        best = genomes.take_along_dim(losses.argsort(1)[:, :8, None], 1)
        spread = self.following(state._replace(losses=losses), best)
        return self.State(genomes, losses, best.mean(1, keepdim=True), spread)


def settings(algorithm, backend="fused"):
    return Settings(algorithm=algorithm, backend=backend, device="cpu", stop=Stop(generations=6))


def by_precision(state, best):
    moves = best - state.mean
    return torch.linalg.inv(moves.mT @ moves).diagonal(0, 1, 2).amax(1).rsqrt()[:, None, None]


def by_place(state, best):
    """Only losses that differ make a valid index, and a divisor that is not 0."""
    above = (state.losses > state.losses.amin(1, keepdim=True)).sum(1, keepdim=True)
    return (best[:, :1, 0] * 0 + 19 // above).gather(1, above - 19)[:, :, None] * state.spread / 2


def into_empty(state, best):
    doubled = torch.mul(best, 2, out=torch.empty(0))
    return doubled.sort(1).values.std((1, 2), keepdim=True) / 2


def by_lists(state, best):
    spread = state.spread.clone()
    torch._foreach_mul_([spread], 0.5)
    return spread


@pytest.mark.parametrize(
    "algorithm",
    [
        Around(first=lambda genomes: ones(genomes).long()),
        Around(following=lambda state, best: best.std(1, keepdim=True)),
        *(Around(following=each) for each in (by_precision, by_place, into_empty, by_lists)),
    ],
    ids=["type changes", "shape changes", "inverse", "index", "out", "lists"],
)
def test_it_takes_the_course_that_torch_takes(algorithm):
    found, expected = (minimize(bowl, 3, settings(algorithm, each)) for each in ("fused", "bmm"))
    np.testing.assert_allclose(found.mean, expected.mean, rtol=1e-4)
    search = Search(3, settings(algorithm))
    for _ in range(7):
        search.tell(bowl(search.ask()))
    assert search.mean.tolist() == found.mean.tolist()


def test_what_it_keeps_from_a_recording_is_right():
    weights = cache(lambda: torch.ones(3).cumsum(0) / 4)
    minimize(bowl, 3, settings(Around(following=lambda state, best: state.spread * weights()[2])))
    assert weights().tolist() == [0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("following", "message"),
    [
        (lambda state, best: state.losses[:, None, :8] @ best[:, :, :1], "Double|dtype"),
        (lambda state, best: best[:, :1] @ best[:, :, :1], "Expected size"),
        (lambda state, best: torch.linalg.cholesky(-state.spread), "not positive-definite"),
    ],
)
def test_its_mistakes_get_torchs_errors(following, message):
    with pytest.raises(RuntimeError, match=message):
        minimize(bowl, 3, settings(Around(following=following)))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda count, best: best.gather(2, count),
        lambda count, best: best.gather(2, 2 - count),
        lambda count, best: best.scatter(2, count.expand(-1, 8, -1), 1.0),
        lambda count, best: best[0][count * 0, count],
        lambda count, best: 6 // (count - 3),
    ],
    ids=["past the end", "negative", "written", "into the next row", "divisor"],
)
def test_a_mistake_of_a_later_generation_is_an_error(mistake):
    def following(state, best):
        return state.spread + 1 + 0 * mistake(state.spread.long(), best).sum()

    algorithm = Around(following=following)
    with pytest.raises((RuntimeError, IndexError)):
        minimize(bowl, 3, settings(algorithm, "bmm"))
    for function in (bowl, formula(lambda x: sum(x))):
        with pytest.raises(UserError, match="out of range"):
            minimize(function, 3, settings(algorithm))
    search = Search(3, settings(algorithm))
    for _ in range(3):
        search.tell(bowl(search.ask()))
    with pytest.raises(UserError, match="out of range"):
        search.tell(bowl(search.ask()))


def interrupt_at(line, call):
    """Ctrl-C before that many lines of the backend have run. Returns whether it came in time."""
    lines = itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace if "backends" in frame.f_code.co_filename else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("algorithm", [DE(population=8), Around(following=by_precision)])
def test_a_search_goes_on_after_ctrl_c_at_any_line(algorithm):
    search = Search(3, settings(algorithm))
    search.tell(bowl(search.ask()))
    whole, course = pickle.loads(pickle.dumps(search)), []
    for line in itertools.count():
        asked = search.ask()
        course += [] if course and course[-1].equal(asked) else [asked]
        if not interrupt_at(line, partial(search.tell, bowl(asked))):
            break
    assert line > 5
    for asked in course:
        assert whole.ask().equal(asked)
        whole.tell(bowl(asked))
    assert search.generation == whole.generation


def test_a_search_takes_no_more_threads_than_it_has_memory_for(monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    search = Search(3, settings(DE(population=8)))
    search.tell(bowl(search.ask()))
    torch.set_num_threads(4)
    monkeypatch.setattr(queues, "THREAD_WORK", 1)
    monkeypatch.setattr(queues, "share_in_teams", lambda *_: pytest.fail("It took more."))
    search.tell(bowl(search.ask()))


def test_a_helper_ends_though_its_leader_never_began(monkeypatch):
    def interrupted(work, threads):
        raise KeyboardInterrupt

    teams = queues.new_teams(1, 2)
    monkeypatch.setattr(queues, "share", interrupted)
    with pytest.raises(KeyboardInterrupt):
        queues.share_in_teams(print, teams)
    assert teams[0, 0, queues.CLOSED]
