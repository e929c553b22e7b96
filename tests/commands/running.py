"""Running the command, and reading what it leaves."""

import csv
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from neuroevo.engine.snapshot import Snapshot
from tests.reference import same_bits

QUICK = ("stop.generations=20", "algorithm.population=32", "plots=false")


class Outcome(NamedTuple):
    out: str
    err: str


@contextmanager
def in_background(*arguments):
    command = [sys.executable, "-m", "neuroevo", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def result(folder):
    return json.loads(Path(folder, "result.json").read_bytes())


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def events(folder):
    return EventAccumulator(str(folder)).Reload()


def curve(folder, tag="loss/best"):
    return [(event.step, event.value) for event in events(folder).Scalars(tag)]


def checkpoint(folder):
    return Snapshot.load(Path(folder, "checkpoint.safetensors"))


def assert_same_run(first, second):
    assert same_bits(checkpoint(first), checkpoint(second))
    for tag in ("loss/best", "result/loss"):
        assert curve(first, tag) == curve(second, tag)
    assert result(first) | {"seconds": 0} == result(second) | {"seconds": 0}
    for name in ("model.safetensors", "predictions.csv"):
        assert Path(first, name).read_bytes() == Path(second, name).read_bytes()
