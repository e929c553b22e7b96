"""Ctrl-C and SIGTERM as a request to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(BaseException):
    """Work has stopped on a signal, after saving. The message says how to go on."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message, signal)
        self.signal = signal

    def __str__(self) -> str:
        return str(self.args[0])


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """A list of the signals received, which stop nothing. A second one is not deferred."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def defer(number: int, frame: object) -> None:
        received.append(number)
        restore()

    handlers = {number: signal.signal(number, defer) for number in SIGNALS}
    try:
        yield received
    finally:
        restore()
