import warnings

import numpy as np
import pytest
import torch

from neuroevo.backends import graphs


@pytest.fixture(
    params=[
        pytest.param("cpu", id="interpreter", marks=pytest.mark.triton),
        pytest.param("cuda", marks=pytest.mark.cuda),
    ]
)
def fused(request, monkeypatch):
    """Like `place`, but `backend=fused` is the Triton kernels on the CPU too."""
    pytest.importorskip("triton")
    if request.param == "cpu":
        if torch.cuda.is_available():
            pytest.skip("Triton is compiling for the card")
        from neuroevo.backends.cuda import FusedCuda

        monkeypatch.setattr("neuroevo.backends.cpu.sets.FusedCpuForSets", FusedCuda)
        monkeypatch.setattr("neuroevo.backends.cpu.FusedCpu", FusedCuda)
    with np.errstate(all="ignore"), warnings.catch_warnings():  # NumPy runs the interpreter
        warnings.filterwarnings("ignore", module="triton")
        yield {"device": request.param, "backend": "fused"}


@pytest.fixture
def recordings(monkeypatch):
    """Graphs on the CPU. The stand-in repeats its work on the tensors that it was recorded with."""
    made = []

    def record(work, warm_up):
        warm_up()
        made.append(work)
        return work

    monkeypatch.setitem(graphs.RECORDERS, "cpu", record)
    return made
