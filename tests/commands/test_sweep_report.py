from types import SimpleNamespace

import pytest

from neuroevo.jobs.sweep.ranking import Setting
from neuroevo.jobs.sweep.report import p_value


def setting(loss):
    return Setting({}, [SimpleNamespace(score=loss + 1e-9 * seed) for seed in range(20)], "")


@pytest.mark.parametrize(("gap", "is_real"), [(1e-6, False), (1e-3, True)])
def test_a_gap_within_rounding_is_no_lead(gap, is_real):
    assert (p_value(setting(1), setting(1 + gap), 2) < 0.05) == is_real
