"""Whole commands, timed from outside."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

NEUROEVO = ("-m", "neuroevo")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the most that was resident


def python(*arguments: object, status: int = 0, **environment: str) -> Cost:
    """Run Python in a new, empty folder. It must exit with `status`."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(ending) != status:
            output.seek(0)
            raise RuntimeError(output.read().decode())
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
