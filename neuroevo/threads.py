"""Threads that cost nothing on a busy machine, and that survive a fork.

Torch splits each op evenly, and its threads spin until the last one is done. If another process
has that one's core, an op of microseconds takes milliseconds. So while the engine runs, torch has
one thread, and work is shared as tasks that whichever thread is awake claims.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from neuroevo.lazy import torch

Item = TypeVar("Item")
Value = TypeVar("Value")

SHORTEST_THREADED_CALL = 1e-3  # seconds
TRIAL_SHARE = 0.02  # of the time goes to trying the slower number of threads again

_engine = threading.local()


def thread_count() -> int:
    """How many threads the user allows, which is torch's own setting."""
    return getattr(_engine, "threads", 0) or torch.get_num_threads()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give torch `count` threads for a while. `thread_count` stays as it is."""
    before, outer = torch.get_num_threads(), getattr(_engine, "threads", 0)
    _engine.threads = outer or before
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        _engine.threads = outer


def share(work: Callable[[int], object], threads: int) -> None:
    """Call `work(0)` here, and `work(1)` and so on in those other threads that wake in time."""
    helpers = [_pool().submit(work, thread) for thread in range(1, threads)]
    try:
        work(0)
    finally:
        for helper in [each for each in helpers if not each.cancel()]:
            helper.result()


def shared_map(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """`function` of each item. It is torch ops on the CPU, which let go of the interpreter."""
    results: list[Any] = [None] * len(items)
    unclaimed = iter(range(len(items)))

    def work(thread: int) -> None:
        with torch_threads(1):
            for index in unclaimed:
                results[index] = function(items[index])

    with torch_threads(1):
        watched = torch.overrides.has_torch_function(items)  # by a mode, which is this thread's
        share(work, 1 if watched else min(thread_count(), len(items)))
    return results


class ThreadChooser:
    """Runs the user's torch code on one thread or on all, whichever has been faster lately."""

    def __init__(self) -> None:
        self._seconds = {False: 0.0, True: 0.0}  # of a call, by whether it had all threads
        self._since_trial = 0.0

    @contextmanager
    def chosen(self) -> Iterator[None]:
        one, every = self._seconds[False], self._seconds[True]
        threaded = False
        if one > SHORTEST_THREADED_CALL:
            threaded = every < one
            if self._since_trial * TRIAL_SHARE > max(one, every):
                threaded, self._since_trial = not threaded, 0.0
        started = time.perf_counter()
        with torch_threads(thread_count() if threaded else 1):
            yield
        elapsed = time.perf_counter() - started
        self._seconds[threaded] = elapsed
        self._since_trial += elapsed


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1024, "neuroevo")  # it starts only as many as are busy at once


def _after_fork() -> None:
    """A child has none of its parent's threads, and torch would wait for them for ever."""
    _pool.cache_clear()
    _engine.threads = 0
    if "torch" in sys.modules:
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
