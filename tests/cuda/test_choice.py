import sys
from unittest.mock import Mock

import pytest
import torch

from neuroevo.backends import choose_backend, cuda_obstacle
from neuroevo.errors import UserError
from tests.reference import random_task


@pytest.fixture
def task(monkeypatch):
    """A task that seems to be on a recent card."""
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    yield random_task()
    cuda_obstacle.cache_clear()


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("triton").runtime, "driver", driver := Mock())
    return driver.active


def assert_falls_back(task, cause):
    with pytest.warns(UserWarning, match=f"CUDA runs on backend=bmm.*{cause}"):
        assert choose_backend("auto", task).name == "bmm"
    with pytest.raises(UserError, match=cause):
        choose_backend("fused", task)


@pytest.mark.triton
@pytest.mark.filterwarnings("error")
def test_a_card_gets_the_fused_kernels_by_default(task, driver):
    chosen = [type(choose_backend(name, task)).__name__ for name in ("auto", "bmm", "fused")]
    assert chosen == ["FusedCuda", "Bmm", "FusedCuda"]


def test_without_triton_cuda_runs_on_bmm_and_says_so(task, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    assert_falls_back(task, "pip install triton")


@pytest.mark.triton
def test_an_old_card_runs_on_bmm(task, driver, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    assert_falls_back(task, "compute capability")


@pytest.mark.triton
def test_a_machine_without_a_compiler_runs_on_bmm(task, driver):
    driver.get_current_target.side_effect = RuntimeError("Failed to find C compiler.")
    assert_falls_back(task, "C compiler")
