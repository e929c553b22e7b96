"""TensorBoard event files.

`SummaryWriter` costs a thread and an open file per run, and checksums in pure Python. A sweep has
thousands of runs, so events are appended here in batches, one event per logged generation.
"""

import io
import os
import struct
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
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
# A step takes five bytes of seven bits, whose eighth says that another follows.
STEP_SHIFTS, STEP_GOES_ON = np.arange(0, 35, 7), np.array([128, 128, 128, 128, 0])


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
        statistics: Sequence[str] = (),  # the algorithm's own
    ) -> None:
        self._path = folder / f"{EVENTS}.{time.time():.6f}.{os.getpid()}"
        tags = (*TAGS, *(f"search/{name}" for name in statistics))
        self._columns = [at for at, tag in enumerate(tags) if validates or tag != "loss/validation"]
        self._tags = tuple(tags[column] for column in self._columns)
        self._next = saved.generation if saved else 0
        self._evaluations = int(saved.progress["evaluations"]) if saved else 0
        self._seconds = saved.seconds if saved else 0.0
        self._size, now = 0, time.time()
        self._unwritten = _records(
            Event(wall_time=now, file_version="brain.Event:2"),
            Event(wall_time=now, step=self._next, session_log=SessionLog(status=SessionLog.START)),
            Event(wall_time=now, step=self._next, summary=_hparams(hyperparameters)),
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
            self._unwritten += _records(_scalars_event(last, {SPEED_TAG: done / elapsed}))

    def statistics(self, steps: np.ndarray, rows: np.ndarray, moments: np.ndarray) -> None:
        """An event per step. They are copies of one, with the numbers written over its bytes."""
        record, layout = _statistics_record(self._tags)
        records = bytearray(record) * len(steps)
        fields = np.frombuffer(records, layout)
        fields["time"], fields["step"] = moments, steps[:, None] >> STEP_SHIFTS & 127 | STEP_GOES_ON
        with np.errstate(over="ignore"):
            for tag, column in zip(self._tags, self._columns, strict=True):
                fields[tag] = rows[:, column]
        checksums = map(google_crc32c.value, fields["event"].tolist())
        fields["checksum"] = _masked(np.fromiter(checksums, np.int64, len(steps)))
        self._unwritten += records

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
        self._unwritten += _records(event)
        self.deferred_flush()()

    def deferred_flush(self) -> Callable[[], None]:
        """What appends the events so far to the file. Only `finish` does that unasked."""
        records, start = self._unwritten, self._size
        self._unwritten, self._size = b"", start + len(records)

        def append() -> None:
            with self._path.open("ab", io.DEFAULT_BUFFER_SIZE) as file:
                if file.tell() > start:  # an earlier call was cut short
                    file.truncate(start)
                file.write(records)

        return append


@lru_cache(16)  # the runs of a pack ask for the same
def logged_generations(first: int, last: int, *, ends: bool) -> np.ndarray:
    """Every one up to 256, then 128 per doubling. The viewer shows only 1,000 points anyway."""
    generations = np.arange(first, last + 1)
    stride = 2 ** np.maximum(np.log2(generations + 0.5).astype(int) - 7, 0)
    return generations[(generations % stride == 0) | (ends & (generations == last))]


@cache
def _statistics_record(tags: tuple[str, ...]) -> tuple[bytes, np.dtype]:
    """An event with these tags, and where its numbers lie."""
    record = _records(_scalars_event(1 << 28, dict.fromkeys(tags, 0.0)))
    # After 12 bytes of framing, each field is a byte that names it and then its value.
    fields = {"event": (f"V{len(record) - 16}", 12), "time": ("<f8", 13), "step": ("5u1", 22)}
    for tag in tags:
        fields[tag] = "<f4", record.index(key := tag.encode() + b"\x15") + len(key)
    return record, np.dtype(fields | {"checksum": ("<u4", len(record) - 4)})  # type: ignore[call-overload]


def _hparams(values: Mapping[str, Any]) -> Summary:
    """A null is left out: as text beside other runs' numbers, it breaks filters and sorting."""
    parts = [
        _hparam(key, value if isinstance(value, int | float) else str(value))
        for key, value in values.items()
        if value is not None
    ]
    # Runs with one id are averaged into one row. With none, each goes by its path.
    summary = hparams_pb({}, trial_id="")
    summary.value[0].metadata.plugin_data.content += b"".join(parts)  # protobuf merges them
    return summary


@lru_cache(1024, typed=True)  # a sweep's jobs share most
def _hparam(key: str, value: float | str) -> bytes:
    alone = hparams_pb({key: value}, trial_id="", start_time_secs=0)
    return bytes(alone.value[0].metadata.plugin_data.content)


def _scalars_event(step: int, scalars: Mapping[str, float]) -> Event:
    event = Event(wall_time=time.time(), step=step)
    for tag, value in scalars.items():
        event.summary.value.add(tag=tag, simple_value=value)
    return event


def _records(*events: Event) -> bytes:
    """The TFRecord framing: an event's length and then its data, each with a checksum."""
    parts = []
    for data in (event.SerializeToString() for event in events):
        for part in (struct.pack("<Q", len(data)), data):
            parts += [part, struct.pack("<I", _masked(google_crc32c.value(part)))]
    return b"".join(parts)


def _masked(checksum: Any) -> Any:
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF
