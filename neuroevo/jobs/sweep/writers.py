"""Jobs' files are written by other processes, while this one evolves the next pack.

Threads would take turns at the interpreter. A fork starts in milliseconds, and already has the
populations, so nothing is sent either way: what became of a job is in its folder. Only
on Linux are the libraries safe after a fork.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Self

from neuroevo.threads import thread_count

JOBS_PER_PROCESS = 64  # at least, to repay a fork

Write = Callable[[], object]
Jobs = Sequence[Sequence[Write]]  # what each has to write, in order


class Writers:
    """Leaving it waits for them. What one leaves undone is done here, where its error can show."""

    def __init__(self) -> None:
        self._busy: dict[int, Jobs] = {}  # by process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._wait()
        finally:
            for process in self._busy:  # none may outlast the folder's lock
                with suppress(ProcessLookupError, ChildProcessError):
                    os.kill(process, signal.SIGKILL)
                    os.waitpid(process, 0)

    def start(self, jobs: Jobs, *, here: bool = False) -> None:
        """These come after all earlier writes. Each must bear being called again."""
        self._wait()
        count = min(thread_count(), len(jobs) // JOBS_PER_PROCESS)
        if here or not count or thread_count() == 1 or sys.platform != "linux":
            return _write(jobs)
        for share in (jobs[first::count] for first in range(count)):
            try:
                self._busy[_fork(share)] = share
            except OSError:  # no memory or no process to spare
                _write(share)
        return None

    def _wait(self) -> None:
        for process, jobs in list(self._busy.items()):
            failed = True
            with suppress(ChildProcessError):  # where SIGCHLD is ignored, there is no status
                failed = os.waitpid(process, 0)[1] != 0
            del self._busy[process]
            if failed:
                _write(jobs)


def _write(jobs: Jobs) -> None:
    for write in chain.from_iterable(jobs):
        write()


def _fork(jobs: Jobs) -> int:
    parent = os.getpid()
    if child := os.fork():
        return child
    try:
        gc.freeze()  # the parent's garbage may hold CUDA tensors, which only it can free
        for write in chain.from_iterable(jobs):
            if os.getppid() == parent:  # or it was killed, and its command may be repeated
                write()
        os._exit(0)
    finally:
        os._exit(1)
