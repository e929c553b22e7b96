"""Where packs evolve: in this process, on every local GPU, or on a Dask cluster.

A worker gets runs and returns snapshots, a slice of time later. It touches no file, so it needs no
shared disk, and a slice that dies with its worker can simply be run again.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Protocol, TypeVar

import torch

from neuroevo.engine.packing import require_room
from neuroevo.engine.runs import Run, follow, start
from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.sweep.executors import (
    Capacity,
    Cluster,
    Executor,
    LocalProcesses,
    dask_client,
    say,
)

SLICE_SECONDS = 5.0
CONNECT_SECONDS = 8
GRACE_SECONDS = 10.0  # for a worker to join or restart, before this process does its work


class HasRuns(Protocol):
    runs: list[Run]


Pack = TypeVar("Pack", bound=HasRuns)
News = list[Snapshot] | Exception


class ThisProcess:
    count = 1

    def evolve(
        self, packs: Iterator[Pack], should_pause: Callable[[], object]
    ) -> Iterator[tuple[Pack, News]]:
        for pack in packs:
            try:
                for snapshots in follow(pack.runs, should_pause):
                    yield pack, snapshots
            except Exception as error:  # recorded with its jobs, while the other packs go on
                yield pack, error
            if should_pause():
                return


class Pool:
    """Hands slices to workers. While there are none, this process runs them."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._capacity = Capacity(1)
        self._idle_since = time.monotonic()

    @property
    def count(self) -> int:
        return max(1, self._executor.capacity().threads)

    def evolve(
        self, packs: Iterator[Pack], should_pause: Callable[[], object]
    ) -> Iterator[tuple[Pack, News]]:
        due: deque[tuple[Pack, list[Run]]] = deque()
        sent: dict[Future[list[Snapshot]], tuple[Pack, list[Run]]] = {}
        while not should_pause():
            # One more than there are workers, so that none waits while results are written.
            room = max(0, self._capacity.threads + 1 - len(sent) - len(due))
            due.extend((pack, pack.runs) for pack in islice(packs, room))
            if not (due or sent):
                return
            if self._slices_are_stranded():
                due.extend(sent.pop(future) for future in list(sent) if not future.done())
            while due and self._capacity.threads:
                sent[self._executor.submit(evolve_slice, due[0][1], SLICE_SECONDS)] = due[0]
                due.popleft()
            if due and time.monotonic() > self._idle_since + GRACE_SECONDS:
                sent[_evolved_here(due[0][1])] = due[0]
                due.popleft()
            if not sent:
                time.sleep(0.5)
            for future in wait(sent, timeout=0.5, return_when=FIRST_COMPLETED).done:
                pack, runs = sent.pop(future)
                try:
                    snapshots = future.result()
                except CancelledError:  # with its scheduler
                    due.append((pack, runs))
                    continue
                except Exception as error:
                    yield pack, error
                    continue
                if not all(snapshot.stopped for snapshot in snapshots):
                    saved = zip(pack.runs, snapshots, strict=True)
                    due.append((pack, [replace(run, saved=each) for run, each in saved]))
                yield pack, snapshots

    def _slices_are_stranded(self) -> bool:
        """Whether they may never return. It counts the workers, and says if none is left."""
        before, now = self._capacity, self._executor.capacity()
        self._capacity = now
        if before.threads:
            self._idle_since = time.monotonic()
        if now.problem and now.problem != before.problem:
            say(f"{now.problem} While there is no worker, the jobs run in this process.")
        return not now.threads or now.paused > before.paused


def _evolved_here(runs: list[Run]) -> Future[list[Snapshot]]:
    future: Future[list[Snapshot]] = Future()
    try:
        future.set_result(evolve_slice(runs, SLICE_SECONDS))
    except Exception as error:
        future.set_exception(error)
    return future


def evolve_slice(runs: Sequence[Run], seconds: float) -> list[Snapshot]:
    require_room(runs[0])
    end = time.monotonic() + seconds
    evolution = start(runs)
    for _ in evolution.blocks():
        if time.monotonic() > end:
            break
    return evolution.snapshots()


@contextmanager
def workers(address: str | None, devices: Collection[str]) -> Iterator[ThisProcess | Pool]:
    """Several local GPUs are used when every job leaves the choice of card open."""
    if address is not None:
        with dask_client(address, CONNECT_SECONDS) as client:
            yield Pool(Cluster(client, address))
    elif devices and set(devices) <= {"auto", "cuda"} and torch.cuda.device_count() > 1:
        with local_processes(_visible_cards()) as pool:
            yield pool
    else:
        yield ThisProcess()


@contextmanager
def local_processes(cards: Sequence[str]) -> Iterator[Pool]:
    processes = LocalProcesses(cards)
    try:
        yield Pool(processes)
    finally:
        processes.close()


def _visible_cards() -> list[str]:
    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(card) for card in range(count)]
