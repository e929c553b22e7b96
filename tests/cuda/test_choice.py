import sys

import pytest
import torch

from neuroevo.backends import choose_backend
from neuroevo.errors import UserError
from tests.reference import random_task


@pytest.fixture
def task(monkeypatch):
    """A task that seems to be on a card."""
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    return random_task()


@pytest.mark.triton
@pytest.mark.filterwarnings("error")
def test_the_fused_kernels_must_be_asked_for(task):
    pytest.importorskip("triton")
    chosen = [type(choose_backend(name, task)).__name__ for name in ("auto", "bmm", "fused")]
    assert chosen == ["Bmm", "Bmm", "FusedCuda"]


def test_without_triton_cuda_runs_on_bmm_and_says_so(task, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.warns(UserWarning, match="Triton is not installed, so CUDA runs on backend=bmm"):
        assert choose_backend("auto", task).name == "bmm"
    with pytest.raises(UserError, match="pip install triton"):
        choose_backend("fused", task)
