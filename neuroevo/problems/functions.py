"""The user's function as a job."""

import inspect
from pathlib import Path
from typing import Any

from neuroevo.digests import digest_of
from neuroevo.engine.result import Result
from neuroevo.errors import UserError, require
from neuroevo.own_code import name_of
from neuroevo.problems import GENOME, Problem
from neuroevo.problems.config import Function
from neuroevo.reports.spreadsheet import to_csv
from neuroevo.settings import Settings
from neuroevo.storage import write_atomically
from neuroevo.tasks.formulas import function_instance
from neuroevo.tasks.functions import FunctionInstance
from neuroevo.tasks.own_functions import parameters_of

MOST_GENES_IN_RESULT = 1000


class FunctionProblem(Problem):
    files = (GENOME,)

    def __init__(self, config: Function, warm_start: Path | None = None) -> None:
        require(
            warm_start is None, "warm_start takes a network. For a function, give algorithm.mean."
        )
        fields = {key: value for key, value in vars(config).items() if key != "name"}
        self.code = (config.function, config.validation)
        for function in filter(None, self.code):
            _check_options(function, config.options)
        self._instance = function_instance(**fields)
        self.digest = digest_of(*sorted(config.options.items()))

    def instance(self, settings: Settings) -> FunctionInstance:
        settings.require_no_rows()
        return self._instance

    def measure(self, settings: Settings) -> str:
        judge = self._instance.validation or self._instance.function
        return digest_of(name_of(judge), self._instance.genes, self._instance.noisy, self.digest)

    def save(self, out: Path, result: Result) -> None:
        rows = enumerate(result.genome.tolist())
        write_atomically(out / GENOME, to_csv([("gene", "value"), *rows]))

    def finish(self, out: Path, result: Result, settings: Settings) -> dict[str, Any]:
        self.save(out, result)
        genes, name = self._instance.genes, name_of(self._instance.function)
        facts: dict[str, Any] = {"subject": f"{genes:,} gene{'s' * (genes > 1)} to minimise {name}"}
        return facts | ({"genome": result.genome.tolist()} if genes <= MOST_GENES_IN_RESULT else {})


def _check_options(function: Any, options: Any) -> None:
    if names := parameters_of(function):
        try:
            inspect.signature(function).bind(
                None, **options, **{"draws": None} if "draws" in names else {}
            )
        except TypeError as error:
            raise UserError(
                f"{name_of(function)} must take the candidates, and then problem.options by "
                f"name: {error}."
            ) from None
