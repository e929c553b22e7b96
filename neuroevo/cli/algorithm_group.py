"""Each algorithm's class as an option of Hydra's `algorithm` group, with its fields as keys."""

from collections.abc import Sequence
from dataclasses import MISSING, fields
from functools import cache
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Transformer
from hydra.errors import HydraException

from neuroevo.algorithms import ALGORITHMS
from neuroevo.jobs.job import algorithm_class, described
from neuroevo.own_code import is_dotted


def register_algorithms(overrides: Sequence[str]) -> None:
    """Ours, and those that the overrides name by a dotted name."""
    _register_ours()
    for name in filter(is_dotted, _named(overrides)):
        _register(name)


def algorithm_config(name: str) -> dict[str, Any]:
    config = {"name": name}
    for key in fields(algorithm_class(name)):
        value = key.default if key.default_factory is MISSING else key.default_factory()
        config[key.name] = "???" if value is MISSING else described(value)
    return config


@cache
def _register_ours() -> None:
    for name in ALGORITHMS:
        _register(name)


def _register(name: str) -> None:
    ConfigStore.instance().store(name, algorithm_config(name), "algorithm", provider="neuroevo")


def _named(overrides: Sequence[str]) -> list[str]:
    typed = [each for each in overrides if each.startswith("algorithm=") and "." in each]
    try:
        parsed = OverridesParser.create().parse_overrides(typed)
        values = (
            each.sweep_iterator(Transformer.str) if each.is_choice_sweep() else [each.value()]
            for each in parsed
        )
        return [str(name).strip("'\"") for names in values for name in names]
    except HydraException:  # Hydra will report it
        return []
