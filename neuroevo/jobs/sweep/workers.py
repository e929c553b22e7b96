"""Where packs evolve: in this process, on every local GPU, or on a Dask cluster.

A worker gets runs and returns snapshots, a slice of time later. It touches no file, so it needs no
shared disk, and a slice that dies with its worker can simply be run again.
"""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import Any, Protocol, TypeVar

import torch

from neuroevo.engine.packing import require_room
from neuroevo.engine.preparation import Run, start
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, require
from neuroevo.jobs.following import follow

SLICE_SECONDS = 5.0
CONNECT_SECONDS = 8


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
    def __init__(self, executor: Executor, size: Callable[[], int]) -> None:
        self._executor, self._size = executor, size

    @property
    def count(self) -> int:
        return max(1, self._size())

    def evolve(
        self, packs: Iterator[Pack], should_pause: Callable[[], object]
    ) -> Iterator[tuple[Pack, News]]:
        away: dict[Future[list[Snapshot]], Pack] = {}
        while not should_pause():
            # One more than there are workers, so that none waits while results are written.
            for pack in islice(packs, max(0, self.count + 1 - len(away))):
                away[self._executor.submit(evolve_slice, pack.runs, SLICE_SECONDS)] = pack
            if not away:
                return
            for future in wait(away, timeout=0.5, return_when=FIRST_COMPLETED).done:
                pack = away.pop(future)
                try:
                    snapshots = future.result()
                except Exception as error:
                    yield pack, error
                    continue
                if not all(snapshot.stopped for snapshot in snapshots):
                    runs = [replace(r, saved=s) for r, s in zip(pack.runs, snapshots, strict=True)]
                    away[self._executor.submit(evolve_slice, runs, SLICE_SECONDS)] = pack
                yield pack, snapshots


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
            executor = client.get_executor(pure=False)
            try:
                yield Pool(executor, lambda: sum(client.nthreads().values()))
            finally:
                executor.shutdown(wait=False)
    elif set(devices) <= {"auto", "cuda"} and torch.cuda.device_count() > 1:
        with local_processes(_visible_cards()) as pool:
            yield pool
    else:
        yield ThisProcess()


@contextmanager
def local_processes(cards: Sequence[str]) -> Iterator[Pool]:
    """A process for each of `cards`, in which `cuda` means that card."""
    context = multiprocessing.get_context("spawn")
    unclaimed = context.SimpleQueue()
    for card in cards:
        unclaimed.put(card)
    executor = ProcessPoolExecutor(len(cards), context, _claim_card, (unclaimed,))
    try:
        yield Pool(executor, lambda: len(cards))
    finally:
        executor.shutdown(cancel_futures=True)


def _visible_cards() -> list[str]:
    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(card) for card in range(count)]


def _claim_card(unclaimed: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep decides when to stop
    os.environ["CUDA_VISIBLE_DEVICES"] = unclaimed.get()


def _dask_client(address: str) -> Any:
    require(find_spec("distributed"), "cluster.address needs Dask. Run: pip install distributed")
    from distributed import Client

    try:
        return Client(str(address), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answered at cluster.address={address} ({error}). "
            "Start one, or check the address."
        ) from None
