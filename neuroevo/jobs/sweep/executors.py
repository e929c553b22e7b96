"""Calls made in other processes, on this machine or a Dask cluster, which may die."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

from neuroevo.errors import UserError, require
from neuroevo.own_code import local_modules

ANSWER_SECONDS = 30  # after which a silent scheduler counts as gone
ATTEMPTS = 3  # at a slice whose worker dies, since the slice may be what kills it

Value = TypeVar("Value")


class Capacity(NamedTuple):
    threads: int  # that can take a slice now
    paused: int = 0  # workers, which keep their slices without running them
    problem: str = ""  # why there are no threads


class Executor(Protocol):
    def capacity(self) -> Capacity: ...

    def submit(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]: ...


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

    def submit(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        return self._threads.submit(self._call, function, *arguments)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get()[1].shutdown()

    def _call(self, function: Callable[..., Value], *arguments: Any) -> Value:
        card, process = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    return process.submit(function, *arguments).result()
                except BrokenProcessPool:
                    say(f"The worker for card {card} died. Another takes its place.")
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

    def submit(self, function: Callable[..., Value], *arguments: Any) -> Future[Value]:
        future: Future[Value] = Future()
        try:
            future = self._executor.submit(
                _call_pickled, _with_own_code(partial(function, *arguments))
            )
        except Exception as error:
            if self._client.status == "running":
                raise
            future.set_exception(CancelledError(error))
        return future


def _with_own_code(call: Callable[[], Any]) -> bytes:
    """The call with the user's code in it, since a worker may not have the files."""
    import cloudpickle  # comes with Dask

    for module in (modules := local_modules()):
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(call))
    finally:
        for module in modules:
            with suppress(ValueError):  # it was listed under two names
                cloudpickle.unregister_pickle_by_value(module)


def _call_pickled(call: bytes) -> Any:
    return pickle.loads(call)()  # from the command's own process, as all of Dask's tasks are


def say(message: str) -> None:
    print(f"neuroevo: {message}", file=sys.stderr, flush=True)


def _process_for(card: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _claim_card, (card,))


def _claim_card(card: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep decides when to stop
    os.environ["CUDA_VISIBLE_DEVICES"] = card


@contextmanager
def dask_client(address: str, timeout: float) -> Iterator[Any]:
    require(find_spec("distributed"), "cluster.address needs Dask. Run: pip install distributed")
    from distributed import Client

    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # they log a lost peer as tracebacks
    try:
        client = Client(str(address), timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answered at cluster.address={address} ({error}). "
            "Start one, or check the address."
        ) from None
    try:
        yield client
    finally:
        with suppress(OSError, TimeoutError):  # the scheduler may be gone
            client.close(timeout=timeout)
