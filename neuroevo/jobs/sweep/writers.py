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

JOBS_PER_PROCESS = 100  # at least, to repay a fork

Write = Callable[[], object]
Batches = Sequence[Sequence[Write]]  # each is written by one process, in order


class Writers:
    """Leaving it waits for them. What one leaves undone is done here, where its error can show."""

    def __init__(self) -> None:
        self._busy: dict[int, Batches] = {}  # by process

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

    def start(self, batches: Batches, *, worth: int) -> None:
        """These come after all earlier writes, and each must bear being called again.

        They are `worth` that many jobs' files, or 0 if they must stay in this process.
        """
        self._wait()
        count = min(thread_count(), len(batches), worth // JOBS_PER_PROCESS)
        if not count or thread_count() == 1 or sys.platform != "linux":
            return _write(batches)
        for share in (batches[first::count] for first in range(count)):
            try:
                self._busy[_fork(share)] = share
            except OSError:  # no memory or no process to spare
                _write(share)
        return None

    def _wait(self) -> None:
        for process, batches in list(self._busy.items()):
            failed = True
            with suppress(ChildProcessError):  # where SIGCHLD is ignored, there is no status
                failed = os.waitpid(process, 0)[1] != 0
            del self._busy[process]
            if failed:
                _write(batches)


def _write(batches: Batches) -> None:
    for write in chain.from_iterable(batches):
        write()


def _fork(batches: Batches) -> int:
    parent = os.getpid()
    if child := os.fork():
        return child
    try:
        gc.freeze()  # the parent's garbage may hold CUDA tensors, which only it can free
        for write in chain.from_iterable(batches):
            if os.getppid() == parent:  # or it was killed, and its command may be repeated
                write()
        os._exit(0)
    finally:
        os._exit(1)
