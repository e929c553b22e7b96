"""Where packs evolve: in this process, on every local GPU, or on a Dask cluster.

A worker gets runs and returns snapshots, a slice of time later. It touches no file, so it needs no
shared disk, and a slice that dies with its worker can simply be run again.
"""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

import torch

from neuroevo.engine.packing import require_room
from neuroevo.engine.preparation import Run, start
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, require
from neuroevo.jobs.following import follow

SLICE_SECONDS = 5.0
CONNECT_SECONDS = 8
GRACE_SECONDS = 10.0  # for a worker to join or restart, before this process does its work
ANSWER_SECONDS = 30  # after which a silent scheduler counts as gone
ATTEMPTS = 3  # at a slice whose worker dies, since the slice may be what kills it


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


class Capacity(NamedTuple):
    threads: int  # that can take a slice now
    paused: int = 0  # workers, which keep their slices without running them
    problem: str = ""  # why there are no threads


class Workers(Protocol):
    def capacity(self) -> Capacity: ...

    def submit(self, runs: list[Run]) -> Future[list[Snapshot]]: ...


class Pool:
    """Hands slices to workers. While there are none, this process runs them."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._capacity = Capacity(1)
        self._idle_since = time.monotonic()

    @property
    def count(self) -> int:
        return max(1, self._workers.capacity().threads)

    def evolve(
        self, packs: Iterator[Pack], should_pause: Callable[[], object]
    ) -> Iterator[tuple[Pack, News]]:
        due: deque[tuple[Pack, list[Run]]] = deque()
        away: dict[Future[list[Snapshot]], tuple[Pack, list[Run]]] = {}
        while not should_pause():
            # One more than there are workers, so that none waits while results are written.
            room = max(0, self._capacity.threads + 1 - len(away) - len(due))
            due.extend((pack, pack.runs) for pack in islice(packs, room))
            if not (due or away):
                return
            if self._slices_are_stranded():
                due.extend(away.pop(future) for future in list(away) if not future.done())
            while due and self._capacity.threads:
                away[self._workers.submit(due[0][1])] = due[0]
                due.popleft()
            if due and time.monotonic() > self._idle_since + GRACE_SECONDS:
                away[_evolved_here(due[0][1])] = due[0]
                due.popleft()
            if not away:
                time.sleep(0.5)
            for future in wait(away, timeout=0.5, return_when=FIRST_COMPLETED).done:
                pack, runs = away.pop(future)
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
        """Ask after the workers, and say so when none is left."""
        before, now = self._capacity, self._workers.capacity()
        self._capacity = now
        if before.threads:
            self._idle_since = time.monotonic()
        if now.problem and now.problem != before.problem:
            _say(f"{now.problem} While there is no worker, the jobs run in this process.")
        return not now.threads or now.paused > before.paused


def _evolved_here(runs: list[Run]) -> Future[list[Snapshot]]:
    future: Future[list[Snapshot]] = Future()
    try:
        future.set_result(evolve_slice(runs, SLICE_SECONDS))
    except Exception as error:
        future.set_exception(error)
    return future


def _say(message: str) -> None:
    print(f"neuroevo: {message}", file=sys.stderr, flush=True)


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
        with _dask_client(address) as client:
            yield Pool(Cluster(client, address))
    elif set(devices) <= {"auto", "cuda"} and torch.cuda.device_count() > 1:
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


class LocalProcesses:
    """A process for each of `cards`, in which `cuda` means that card.

    Each has an executor of its own, since one death breaks a whole executor.
    """

    def __init__(self, cards: Sequence[str]) -> None:
        self._threads, self._count = ThreadPoolExecutor(len(cards)), len(cards)
        self._idle: SimpleQueue[tuple[str, ProcessPoolExecutor]] = SimpleQueue()
        for card in cards:
            self._idle.put((card, _process_for(card)))

    def capacity(self) -> Capacity:
        return Capacity(self._count)

    def submit(self, runs: list[Run]) -> Future[list[Snapshot]]:
        return self._threads.submit(self._evolve, runs)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get()[1].shutdown()

    def _evolve(self, runs: list[Run]) -> list[Snapshot]:
        card, process = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    return process.submit(evolve_slice, runs, SLICE_SECONDS).result()
                except BrokenProcessPool:
                    _say(f"The worker for card {card} died. Another takes its place.")
                    process = _process_for(card)
        finally:
            self._idle.put((card, process))
        raise UserError(f"Its worker died {ATTEMPTS} times, perhaps for want of memory.")


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._name = client, f"The Dask scheduler at {address}"
        self._executor = client.get_executor(pure=False)
        self._is_gone = False

    def capacity(self) -> Capacity:
        client = self._client
        self._is_gone |= client.status != "running"
        if not self._is_gone:
            try:
                state = client.sync(client.scheduler.identity, callback_timeout=ANSWER_SECONDS)
            except Exception:  # Dask reports a lost connection in many ways
                self._is_gone = True
        if self._is_gone:
            return Capacity(0, problem=f"{self._name} has gone away.")
        everyone = state["workers"].values()
        paused = sum(worker["status"] == "paused" for worker in everyone)
        if threads := sum(each["nthreads"] for each in everyone if each["status"] == "running"):
            return Capacity(threads, paused)
        why = "has paused its workers: give them --memory-limit 0" if paused else "has no workers"
        return Capacity(0, paused, f"{self._name} {why}.")

    def submit(self, runs: list[Run]) -> Future[list[Snapshot]]:
        future: Future[list[Snapshot]] = Future()
        try:
            future = self._executor.submit(evolve_slice, runs, SLICE_SECONDS)
        except Exception as error:
            if self._client.status == "running":
                raise
            future.set_exception(CancelledError(error))
        return future


def _visible_cards() -> list[str]:
    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(card) for card in range(count)]


def _process_for(card: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _claim_card, (card,))


def _claim_card(card: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep decides when to stop
    os.environ["CUDA_VISIBLE_DEVICES"] = card


@contextmanager
def _dask_client(address: str) -> Iterator[Any]:
    require(find_spec("distributed"), "cluster.address needs Dask. Run: pip install distributed")
    from distributed import Client

    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # they log a lost peer as tracebacks
    try:
        client = Client(str(address), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answered at cluster.address={address} ({error}). "
            "Start one, or check the address."
        ) from None
    try:
        yield client
    finally:
        with suppress(OSError, TimeoutError):  # the scheduler may be gone
            client.close(timeout=CONNECT_SECONDS)
