from dataclasses import asdict
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from neuroevo.settings import ALGORITHMS


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithms_config_lists_its_defaults(name):
    path = Path(__file__).parents[2] / "conf" / "algorithm" / f"{name}.yaml"
    assert OmegaConf.load(path) == OmegaConf.create(asdict(ALGORITHMS[name]()))
