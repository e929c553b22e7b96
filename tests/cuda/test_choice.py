import sys
from unittest.mock import Mock

import pytest
import torch

from neuroevo.backends import choose_backend, choose_device, cuda_obstacle
from neuroevo.errors import UserError
from tests.reference import random_task


@pytest.fixture
def task(monkeypatch):
    """A task that seems to be on a recent card."""
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0))
    yield random_task().with_attributes(device=torch.device("cuda"))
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
    assert chosen == ["FusedCuda", "Backend", "FusedCuda"]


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


def test_rocm_runs_on_bmm(task, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "6.4")
    assert_falls_back(task, "ROCm")


@pytest.mark.parametrize(
    ("card", "targets", "usable"),
    [
        ((7, 0), "sm_75 sm_80 sm_90 compute_120", False),
        ((12, 0), "sm_70 sm_80 sm_90", False),
        ((8, 9), "sm_75 sm_86 sm_90a", True),
        ((12, 0), "sm_80 compute_90", True),
        ((10, 0), "sm_90 sm_100", True),
        ((9, 4), "gfx90a gfx942", True),
    ],
)
def test_a_card_that_torch_has_no_code_for_is_passed_over(monkeypatch, card, targets, usable):
    answers = {"is_available": True, "device_count": 1, "get_device_name": "old card"}
    answers |= {"get_device_capability": card, "get_arch_list": targets.split()}
    for query, answer in answers.items():
        monkeypatch.setattr(torch.cuda, query, Mock(return_value=answer))
    if usable:
        assert choose_device("auto").type == "cuda"
        return
    with pytest.warns(UserWarning, match="Running on the CPU.*old card"):
        assert choose_device("auto").type == "cpu"
    with pytest.raises(UserError, match="device=cpu"):
        choose_device("cuda")
