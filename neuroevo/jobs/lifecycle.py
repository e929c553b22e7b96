"""The course of every command that ends in a folder: check, resume, claim, work and finish."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from signal import SIGINT
from typing import Any

from neuroevo.interrupts import Interrupted
from neuroevo.jobs.folder import JobFolder, locked


def run_job(
    folder: JobFolder,
    work: Callable[[], Mapping[str, Any]],
    resume: Callable[[], object] = lambda: None,
) -> dict[str, Any]:
    """What `result.json` holds, after doing the job unless its folder is finished.

    `resume` reads what earlier attempts left, and may refuse it while nothing has been changed.
    `work` writes the job's files, and returns a result that lists them as `files`.
    """
    folder.check()
    with locked(folder.path):
        folder.check()  # another command may have been first
        if result := folder.finished_result():
            return result
        resume()
        folder.claim()
        try:
            return folder.finish(work())
        except KeyboardInterrupt:
            raise Interrupted(how_to_go_on(folder.path), SIGINT) from None


def how_to_go_on(out: Path) -> str:
    return f"To go on, repeat the command with {shlex.quote(f'out={out}')}"
