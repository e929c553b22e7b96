"""A run's folder: whose it is, how far it has come, and the files in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from neuroevo.errors import UserError, require
from neuroevo.jobs.job import Job
from neuroevo.reports.event_files import event_files
from neuroevo.storage import reading, remove_partials, stamped, unstamped, write_atomically

MARKER, SWEEP_MARKER = "run.json", "sweep.json"
CONFIG, RESULT, ERROR = "config.yaml", "result.json", "error.txt"
CHECKPOINT, MODEL, PREDICTIONS = "checkpoint.safetensors", "model.safetensors", "predictions.csv"
PLOTS = ("fit.png", "loss.png", "topology.png")
ANOTHER_FOLDER = "Choose another out=. Nothing was changed."


class RunFolder:
    """Building one only reads, and refuses a folder that holds anything but this job's run."""

    def __init__(self, job: Job, data_digest: str) -> None:
        self.job, self.path = job, job.out
        self._data_digest = data_digest
        self.check()

    def check(self) -> None:
        files = (CHECKPOINT, PREDICTIONS, *PLOTS)
        require_own(self.path, self.job.identity, self._data_digest, files)

    def finished_result(self) -> dict[str, Any] | None:
        """The result, if the run has ended under this job's stop rules and left all its files."""
        result = read_result(self.path)
        if not result or result["stop"] != asdict(self.job.settings.stop):
            return None
        expected = (MODEL, PREDICTIONS, *(PLOTS if self.job.plots else ()))
        is_whole = all((self.path / name).exists() for name in expected)
        return result if is_whole and (event_files(self.path) or not self.job.tensorboard) else None

    def open(self) -> None:
        """Mark the folder as this job's and unfinished: a result is there only when all else is."""
        claim(self.path, self.job.identity, self._data_digest, self.job.config)
        for stale in (RESULT, ERROR, *PLOTS):
            (self.path / stale).unlink(missing_ok=True)


def require_own(
    folder: Path, identity: Mapping[str, Any], data_digest: str, files: Sequence[str]
) -> None:
    """Refuse a folder with another run, or with files that this one would overwrite."""
    marker = folder / MARKER
    if not marker.exists():
        return require_free(folder, (CONFIG, RESULT, ERROR, MODEL, SWEEP_MARKER, *files))
    with reading(marker, "run", ANOTHER_FOLDER):
        stored = unstamped("run", marker.read_bytes(), marker)
        settings, data = stored["settings"].items(), stored["data"]
    for key, before in settings:
        now = identity.get(key, before)
        require(
            now == before, f"{folder} holds a run with {key}={before}, not {now}. {ANOTHER_FOLDER}"
        )
    require(
        data == data_digest,
        f"{folder} holds a run on other data or from another start. {ANOTHER_FOLDER}",
    )
    return None


def claim(
    folder: Path, identity: Mapping[str, Any], data_digest: str, config: Mapping[str, Any]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    remove_partials(folder)
    if not (folder / MARKER).exists():
        marker = stamped("run", {"settings": identity, "data": data_digest})
        write_atomically(folder / MARKER, marker)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = yaml.dump(config, Dumper=dumper, sort_keys=False, allow_unicode=True)
    write_atomically(folder / CONFIG, text)


def read_result(folder: Path) -> dict[str, Any] | None:
    """None if there is none, or only a damaged one: the checkpoint can make it again."""
    try:
        result: dict[str, Any] = json.loads((folder / RESULT).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return result


def find_model(run_dir: Path) -> Path:
    """The model file in a run's folder, or the file itself."""
    require(
        not (run_dir / SWEEP_MARKER).exists(),
        f"{run_dir} holds a sweep. Give the folder of one of its jobs; its results.csv names them.",
    )
    path = run_dir / MODEL if run_dir.is_dir() else run_dir
    require(path.is_file(), f"There is no model at {path}. Give the out= folder of a finished run.")
    return path


def require_free(folder: Path, names: Sequence[str]) -> None:
    if folder.exists():
        require(folder.is_dir(), f"{folder} is a file, not a folder. {ANOTHER_FOLDER}")
        for name in names:
            require(
                not (folder / name).exists(),
                f"{folder} already holds a {name} that is not this command's. {ANOTHER_FOLDER}",
            )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out. The system lets go of the lock when its process dies."""
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another neuroevo is writing to {folder}. Wait for it, or choose another out=."
        ) from None
    try:
        yield
    finally:
        lock.release()
