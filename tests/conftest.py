import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests import hydra_cache

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

gc.set_threshold(50_000)  # as the command does: compiling would search all objects again and again

# Triton reads this as it is imported, so one process either interprets kernels or compiles them.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

DATA = Path(os.environ.get("NEUROEVO_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", autouse=True)
def quick_hydra():
    with pytest.MonkeyPatch.context() as patch:
        hydra_cache.install(patch)
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets that docs/benchmarks.md lists. Their licences keep them out of here."""
    if not DATA.is_dir():
        pytest.skip("set NEUROEVO_DATA to a folder with the public data sets")
    return DATA


@pytest.fixture(
    params=[
        pytest.param((device, backend), id=f"{backend}-{device}", marks=marks)
        for device, marks in (("cpu", ()), ("cuda", pytest.mark.cuda))
        for backend in ("fused", "bmm")
    ]
)
def place(request):
    """Each backend on each device that is there, as keywords for `Settings`."""
    return dict(zip(("device", "backend"), request.param, strict=True))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
