"""Whole commands, timed from outside, and work that is spread over the cores."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from os import cpu_count, environ, pathsep
from pathlib import Path
from typing import Any, NamedTuple

NEUROEVO = ("-m", "neuroevo")
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "NUMBA", "OPENBLAS")}
_PATHS = filter(None, [str(Path(__file__).parents[1]), environ.get("PYTHONPATH")])
IMPORTABLE = {"PYTHONPATH": pathsep.join(_PATHS)}  # makes `benchmarks` so, from any folder


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the most that was resident


def python(*arguments: object, status: int = 0, **environment: str) -> Cost:
    """Run Python in a new, empty folder. It must exit with `status`."""
    # A process's peak memory starts at its parent's, so a small one stands between.
    command = [sys.executable, "-I", __file__, sys.executable, *map(str, arguments)]
    environment = environ | IMPORTABLE | environment
    with tempfile.TemporaryDirectory() as folder:
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    if ended.returncode != status:
        raise RuntimeError(ended.stderr.decode())
    return Cost(*map(float, ended.stdout.split()))


def on_each_core(function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    """Like `map`, in a process for each core. Each has one thread, and so do those it starts."""
    # Imported here, so that the process which measures memory stays small.
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context
    from unittest.mock import patch

    workers = int(environ.get("OMP_NUM_THREADS") or cpu_count() or 1)
    with (
        patch.dict(environ, ONE_THREAD),
        ProcessPoolExecutor(workers, get_context("spawn")) as pool,
    ):
        return list(pool.map(function, *columns))


if __name__ == "__main__":
    started = time.perf_counter()
    ending = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
    sys.exit(ending)
