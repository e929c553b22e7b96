"""Sizes and devices at which a careless implementation fails."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from neuroevo import Settings, Stop, UserError, minimize, train
from neuroevo.algorithms import ALGORITHMS
from neuroevo.backends import Backend
from neuroevo.engine import packing
from neuroevo.operators.variation import CHUNK_ELEMENTS
from neuroevo.state import map_tensors
from tests.reference import NEEDS, random_task, scores


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            self.elements = max(self.elements, tensor.untyped_storage().nbytes() // 4)
        return result


def test_ten_thousand_networks_on_100_000_rows_take_bounded_memory(monkeypatch):
    """On meta tensors, which have sizes and no values. All activations would take 128 GB."""
    monkeypatch.setitem(CHUNK_ELEMENTS, "meta", 1 << 29)
    task = map_tensors(lambda tensor: tensor.to("meta"), random_task((8, 32, 1), 100_000))
    genomes = torch.empty(1, 10_000, task.topology.genes, device="meta")
    with LargestTensor() as largest:
        scores(Backend(task), genomes)
    assert 1 << 28 < largest.elements <= 1 << 29


@pytest.mark.parametrize("name", [name for name in ALGORITHMS if name not in NEEDS])
def test_each_default_trains_on_numpy_arrays_beats_the_mean_and_exports(place, name):
    inputs = np.random.default_rng(0).normal(50, 10, (200, 3))
    targets = inputs[:, 0] * inputs[:, 1]
    settings = Settings(algorithm=ALGORITHMS[name](), stop=Stop(generations=100), **place)
    result = train(inputs, targets, settings)
    exported = result.model.to_torch()(torch.tensor(inputs)).detach().numpy()[:, 0]
    assert np.mean((exported - targets) ** 2) == pytest.approx(result.loss, rel=1e-3)
    assert result.loss < 0.1 * targets.var()


def test_a_run_past_a_containers_memory_is_refused(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("2000000000\n")
    monkeypatch.setattr(packing, "CONTAINER_MEMORY", tmp_path / "memory.max")
    monkeypatch.setattr(packing, "_memory", packing._memory.__wrapped__)
    with pytest.raises(UserError, match=r"has 2\.0 GB"):
        minimize(sum, 10**6, Settings(device="cpu"))
