"""Hydra wants a sweeper in this package, which every Hydra program imports: keep it tiny."""

from typing import Any

from hydra.plugins.sweeper import Sweeper


class PackedSweeper(Sweeper):
    def __init__(self, params: dict[str, str] | None = None, **options: Any) -> None:
        self._params, self._options = params or {}, options

    def setup(self, **context: Any) -> None:
        self._context = context

    def sweep(self, arguments: list[str]) -> Any:
        from neuroevo.cli.sweeper import run

        return run(arguments, self._params, **self._options, **self._context)
