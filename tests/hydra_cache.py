"""Hydra's config loader, made to read and merge a command's config files once.

Hydra composes twice for a run and at least three times for a sweep, which adds a minute to the
tests. This replaces private parts of it, so the package and the tests' subprocesses do without.
"""

import pickle
from collections.abc import Callable, Hashable
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import Any

import pytest
from hydra._internal import defaults_list, hydra
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository, IConfigRepository
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.default_element import InputDefault, ResultDefault
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, base, grammar_parser

# A merge resolves each interpolation that it meets, and only reads the tree.
_parse = lru_cache(256)(grammar_parser.parse)
_choices = defaults_list._create_interpolation_map


def install(patch: pytest.MonkeyPatch) -> None:
    """Each command still gets a new loader, since the files may change before the next."""
    patch.setattr(hydra, "ConfigLoaderImpl", _Loader)
    patch.setattr(base, "parse", _parse)
    patch.setattr(defaults_list, "_create_interpolation_map", _choices_if_referred_to)


def _choices_if_referred_to(
    overrides: defaults_list.Overrides, defaults: list[InputDefault], self_added: bool
) -> DictConfig | None:
    """Hydra builds them for every file, and needs them only for an entry such as `a: ${b}`."""
    is_referred_to = any(each.is_interpolation() for each in defaults)
    return _choices(overrides, defaults, self_added) if is_referred_to else None


class _Copies(dict[Hashable, bytes]):
    """Hydra changes the configs that it is given, and a pickle is the fastest way to a new one."""

    def of(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key in self:
            return pickle.loads(self[key])  # made just below, never read from a file
        value = make()
        with suppress(pickle.PicklingError, AttributeError):  # a schema with a local class
            self[key] = pickle.dumps(value)
        return value


class _Repository(ConfigRepository):
    def __init__(self, search_path: ConfigSearchPath) -> None:
        super().__init__(search_path)
        self._loaded = _Copies()

    def __deepcopy__(self, memo: Any) -> "_Repository":
        return copy(self)  # a copy is only ever given another list of sources

    def load_config(self, config_path: str) -> ConfigResult | None:
        load = super().load_config
        return self._loaded.of((_sources(self), config_path), lambda: load(config_path))


class _Loader(ConfigLoaderImpl):
    def __init__(self, config_search_path: ConfigSearchPath) -> None:
        super().__init__(config_search_path)
        self.repository, self._merged = _Repository(config_search_path), _Copies()

    def _compose_config_from_defaults_list(
        self, defaults: list[ResultDefault], repo: IConfigRepository
    ) -> DictConfig:
        merge = super()._compose_config_from_defaults_list
        return self._merged.of((_sources(repo), repr(defaults)), lambda: merge(defaults, repo))


def _sources(repository: IConfigRepository) -> str:
    """Which `hydra.searchpath` can change."""
    return repr(repository.get_sources())
