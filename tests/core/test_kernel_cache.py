import os
import subprocess
import sys

SCORE = """
import torch
from neuroevo.backends.cpu import FusedCpu
from neuroevo.demand.forecast.seasonality import launched
from tests.reference import random_task, scores
losses = scores(FusedCpu(random_task()), torch.ones(1, 1, 21))
print(launched(losses[0].numpy())[0])
"""


def scoring(cache, **environment):
    environment |= {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-c", SCORE]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def outcome(process):
    """The loss, and whether anything was compiled and saved."""
    printed = process.communicate()[0]
    assert process.returncode == 0
    return printed.split()[-1], "data saved" in printed


def test_a_cache_that_is_shared_damaged_or_missing_changes_no_result(tmp_path):
    first, second = map(outcome, [scoring(tmp_path), scoring(tmp_path)])  # both compile at once
    loss = first[0]
    assert second[0] == loss
    assert outcome(scoring(tmp_path)) == (loss, False)

    for pattern in ("*._score_groups*.nbi", "routine_*", "*.launched*.nbi"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:-50])
    assert outcome(scoring(tmp_path)) == (loss, True)

    nowhere_else = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert outcome(scoring(file / "not a folder", **nowhere_else)) == (loss, False)
