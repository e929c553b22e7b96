"""TensorBoard event files.

`SummaryWriter` costs a thread and an open file per run, and checksums in pure Python. A sweep has
thousands of runs, so events are appended here in batches, one event per logged generation.
"""

import os
import struct
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from neuroevo.engine.snapshot import Snapshot
from neuroevo.reports.event_files import EVENTS

TAGS = ("loss/best", "loss/mean", "loss/validation", "population/diversity")  # as STATISTICS
SPEED_TAG = "speed/evaluations_per_second"
# The HParams tab opens on the first five tags by name, which `result/` is never among.
FINAL_TAG = "loss/final"


class EventLog:
    """One run's events. Those of earlier attempts are superseded from the generation `saved` on.

    That one is included, since the final scores may have been logged at it.
    """

    def __init__(
        self,
        folder: Path,
        hyperparameters: Mapping[str, Any],
        saved: Snapshot | None,
        validates: bool,
    ) -> None:
        self._path = folder / f"{EVENTS}.{time.time():.6f}.{os.getpid()}"
        self._columns = [0, 1, 2, 3] if validates else [0, 1, 3]
        self._next = saved.generation if saved else 0
        self._evaluations = int(saved.progress["evaluations"]) if saved else 0
        self._seconds = saved.seconds if saved else 0.0
        now = time.time()
        self._append(
            [
                Event(wall_time=now, file_version="brain.Event:2"),
                Event(
                    wall_time=now, step=self._next, session_log=SessionLog(status=SessionLog.START)
                ),
                Event(wall_time=now, step=self._next, summary=_hparams(hyperparameters)),
            ]
        )

    def curves(self, snapshot: Snapshot) -> None:
        """Log the generations since the last call."""
        first, last = self._next, snapshot.generation
        if first > last:
            return
        seconds, evaluations = snapshot.seconds, int(snapshot.progress["evaluations"])
        elapsed, done = seconds - self._seconds, evaluations - self._evaluations
        self._next, self._seconds, self._evaluations = last + 1, seconds, evaluations
        steps = logged_generations(first, last, ends=snapshot.stopped)
        moments = time.time() - elapsed * (last - steps) / (last - first + 1)
        self.statistics(steps, snapshot.history[steps], moments)
        if elapsed > 0:
            self._append([_scalars_event(last, {SPEED_TAG: done / elapsed})])

    def statistics(self, steps: np.ndarray, rows: np.ndarray, moments: np.ndarray) -> None:
        event = _scalars_event(0, {TAGS[column]: 0.0 for column in self._columns})
        values = list(event.summary.value)

        def filled(step: int, row: list[float], moment: float) -> Event:
            event.step, event.wall_time = step, moment  # reusing one is several times faster
            for value, number in zip(values, row, strict=True):
                value.simple_value = number
            return event

        self._append(map(filled, steps.tolist(), rows[:, self._columns].tolist(), moments.tolist()))

    def finish(
        self, step: int, scores: Mapping[str, float | None], images: Mapping[str, bytes]
    ) -> None:
        known = {key.replace(".", "/", 1): v for key, v in scores.items() if v is not None}
        final = known.get("result/validation_loss", known.get("result/loss"))
        event = _scalars_event(step, known if final is None else known | {FINAL_TAG: final})
        for name, image in images.items():
            event.summary.value.add(
                tag=Path(name).stem, image=Summary.Image(encoded_image_string=image)
            )
        self._append([event])

    def _append(self, events: Iterable[Event]) -> None:
        with self._path.open("ab") as file:
            file.write(b"".join(_record(event.SerializeToString()) for event in events))


def logged_generations(first: int, last: int, *, ends: bool) -> np.ndarray:
    """Every one up to 256, then 128 per doubling. The viewer shows only 1,000 points anyway."""
    generations = np.arange(first, last + 1)
    stride = 2 ** np.maximum(np.log2(generations + 0.5).astype(int) - 7, 0)
    return generations[(generations % stride == 0) | (ends & (generations == last))]


def _hparams(values: Mapping[str, Any]) -> Summary:
    """A null is left out: as text beside other runs' numbers, it breaks filters and sorting."""
    plain = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in values.items()
        if value is not None
    }
    # Runs with one id are averaged into one row. With none, each goes by its path.
    return hparams_pb(plain, trial_id="")


def _scalars_event(step: int, scalars: Mapping[str, float]) -> Event:
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
    return Event(wall_time=time.time(), step=step, summary=Summary(value=values))


def _record(data: bytes) -> bytes:
    """The TFRecord framing."""
    length = struct.pack("<Q", len(data))
    return length + _checksum(length) + data + _checksum(data)


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
