from functools import partial
from typing import NamedTuple

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from neuroevo import Stop
from neuroevo.backends import Backend, graphs
from neuroevo.engine.step import step_unless_stopped
from neuroevo.operators.selection import SELECTIONS
from neuroevo.operators.variation import CHUNK_ELEMENTS
from neuroevo.state import map_tensors
from tests.reference import evolution, random_task, same_bits


class Pair(NamedTuple):
    gain: int
    older: torch.Tensor
    newer: torch.Tensor
    left: torch.Tensor
    middle: torch.Tensor
    right: torch.Tensor


def shuffle(pair):
    """A step some of whose results are its own inputs, in other places."""
    newer = (pair.older + pair.gain * pair.newer) % 1009
    following = Pair(pair.gain, pair.newer, newer, pair.middle, pair.right, pair.left)
    return following, torch.stack([newer, pair.left], 1)


def outcome(stepper, generations, *, runs=2, gain=1, start=0, device="cpu"):
    pair = Pair(gain, *(start + torch.arange(5 * runs, device=device)).view(5, runs))
    rows = pair.newer.new_full((runs, generations, 2), -1)
    return [each.tolist() for each in (*stepper(pair, rows)[1:], rows, *pair[1:])]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_replayed_blocks_equal_eager_ones(recordings, device):
    stepper = graphs.Replay(shuffle)
    for start, generations in enumerate([3, 16, 35, 1, 0]):
        run = partial(outcome, generations=generations, start=start, device=device)
        assert run(stepper) == run(partial(graphs.repeat, shuffle))


def test_graphs_are_recorded_again_only_for_another_shape(recordings):
    stepper, counts = graphs.Replay(shuffle), []
    for generations, options in [
        (15, {}),
        (16, {}),
        (40, {"start": 5}),
        (2, {}),
        (16, {"runs": 3}),
        (16, {"runs": 3, "gain": 2}),
    ]:
        expected = outcome(partial(graphs.repeat, shuffle), generations, **options)
        assert outcome(stepper, generations, **options) == expected
        counts.append(len(recordings) // len(graphs.LENGTHS))
    assert counts == [0, 1, 1, 1, 2, 3]


def test_a_result_outlives_the_next_block(recordings):
    stepper, rows = graphs.Replay(shuffle), torch.empty(1, 16, 2, dtype=torch.int64)
    first = stepper(Pair(1, *torch.arange(5)[:, None]), rows)
    before = map_tensors(torch.Tensor.tolist, first)
    stepper(first, rows)
    assert map_tensors(torch.Tensor.tolist, first) == before


def test_a_large_pack_is_not_copied_into_graphs(recordings, monkeypatch):
    monkeypatch.setattr(graphs, "LARGEST_PACK_BYTES", 79)
    outcome(graphs.Replay(shuffle), 20)
    assert not recordings


@pytest.mark.parametrize("selection", ["tournament", "universal"])
def test_replayed_generations_equal_eager_ones(fused, recordings, monkeypatch, selection):
    task = random_task((1, 1), 3, validation=2, device=fused["device"])
    runs = [{"population": 3, "selection": selection, "stop": Stop(generations=n)} for n in (2, 5)]
    eager = evolution(task, fused, *runs).run()
    monkeypatch.setattr(graphs, "LENGTHS", (2, 1))
    replayed = evolution(task, fused, *runs)
    assert [replayed.advance(3), replayed.advance(2)] == [3, 2]
    assert fused["device"] == "cuda" or len(recordings) == 4
    assert all(map(same_bits, eager, replayed.snapshots()))


def test_a_run_that_has_converged_stays_as_it_is_in_a_replayed_block(fused, monkeypatch):
    monkeypatch.setattr("neuroevo.engine.convergence.STAGNANT", -5)  # so that one idle step will do
    monkeypatch.setattr("neuroevo.engine.convergence.SETTLED", -5)
    task = random_task((1, 1), 3, network={"bias": False}, device=fused["device"])
    stop = Stop(generations=9, converged=True)
    runs = [{"name": "snes", "population": 5, "seed": seed, "stop": stop} for seed in range(2)]
    eager, replayed = evolution(task, fused, *runs), evolution(task, fused, *runs)
    while eager.advance(1):
        pass
    replayed.advance(9)
    assert {end.stop_reason for end in eager.snapshots()} == {"converged"}
    assert all(map(same_bits, eager.snapshots(), replayed.snapshots()))


class OnTheDeviceOnly(TorchDispatchMode):
    """Meta tensors stand for the card's: reading one fails. This refuses copies to them too."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        tensors = [each for each in tree_leaves((arguments, result)) if torch.is_tensor(each)]
        on_host = [tensor for tensor in tensors if not tensor.is_meta]
        is_copy = "copy" in operation.name() or "where" in operation.name()
        if on_host and len(on_host) < len(tensors):
            assert not is_copy, operation
            assert all(tensor.ndim == 0 for tensor in on_host), operation  # a kernel's argument
        return result


@pytest.mark.parametrize("selection", SELECTIONS)
def test_no_selection_talks_to_the_host(monkeypatch, selection):
    monkeypatch.setitem(CHUNK_ELEMENTS, "meta", CHUNK_ELEMENTS["cuda"])
    task = random_task(validation=5)
    search = evolution(task, {"device": "cpu", "backend": "bmm"}, {"selection": selection})
    assert search.pack.algorithm.capturable
    task, pack = (
        map_tensors(lambda tensor: tensor.to("meta"), each) for each in (search.task, search.pack)
    )
    with OnTheDeviceOnly():
        _, row = step_unless_stopped(Backend(task), pack)
        with pytest.raises(AssertionError):
            torch.ones(1).to("meta")
    assert row.is_meta
