"""Whole commands, timed from outside."""

import resource
import subprocess
import sys
import tempfile
import time
from os import environ
from typing import NamedTuple

NEUROEVO = ("-m", "neuroevo")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the most that was resident


def python(*arguments: object, status: int = 0, **environment: str) -> Cost:
    """Run Python in a new, empty folder. It must exit with `status`."""
    # A process's peak memory starts at its parent's, so a small one stands between.
    command = [sys.executable, "-I", __file__, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        ended = subprocess.run(command, cwd=folder, env=environ | environment, capture_output=True)
    if ended.returncode != status:
        raise RuntimeError(ended.stderr.decode())
    return Cost(*map(float, ended.stdout.split()))


if __name__ == "__main__":
    started = time.perf_counter()
    ending = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
    sys.exit(ending)
