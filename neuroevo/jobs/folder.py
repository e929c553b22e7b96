"""A job's folder: whose it is, whether it is finished, and the files in it."""

import math
import pickle
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
import yaml
from filelock import FileLock, Timeout

from neuroevo.errors import UserError, require
from neuroevo.problems import MODEL
from neuroevo.storage import (
    content_of,
    reading,
    remove_partials,
    stamped,
    unstamped,
    write_atomically,
)

MARKER, SWEEP_MARKER = "run.json", "sweep.json"
CONFIG, RESULT, ERROR = "config.yaml", "result.json", "error.txt"
CHECKPOINT = "checkpoint.safetensors"
SET_TABLES, SET_PLOTS = ("front.csv", "archive.csv"), ("front.png", "archive.png")
ANOTHER_FOLDER = "Choose another out=. Nothing was changed."
# By 0.1.0, which had none of these.
UNRECORDED = {"algorithm.integers": False, "algorithm.restarts": 0, "algorithm.momentum": 0}
_JSON = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY


@dataclass(frozen=True)
class JobFolder:
    """The folder at `path`, as one job sees it."""

    path: Path
    identity: Mapping[str, Any]  # the settings that must stay the same for the job to go on
    digest: str  # of its data, likewise
    config: Mapping[str, Any]
    names: Sequence[str]  # all that the job may write, beside the files that every job has
    stop: Mapping[str, Any] = field(default_factory=dict)  # a result under other rules is stale
    expected: Sequence[str] = ()  # patterns that a finished folder has, beside the result's files
    code: str | None = None  # a digest of the user's own code that the job runs
    stale: Sequence[str] = ()  # of its `names`, those that it might not write again

    def check(self) -> None:
        """Refuse a folder with another job's work, or with files that this one would overwrite."""
        marker = self.path / MARKER
        if not marker.exists():
            require_free(self.path, (SWEEP_MARKER, *self._own_names()))
            return
        with reading(marker, "run", ANOTHER_FOLDER):
            stored = unstamped("run", marker.read_bytes(), marker)
            settings, digest = (UNRECORDED | stored["settings"]).items(), stored["data"]
        for key, before in settings:
            now = self.identity.get(key, before)
            require(
                now == before,
                f"{self.path} holds a run with {key}={before}, not {now}. {ANOTHER_FOLDER}",
            )
        require(
            digest == self.digest,
            f"{self.path} holds a run on other data or from another start. {ANOTHER_FOLDER}",
        )
        require(
            stored.get("code") == self.code,
            f"Your code has changed since the run in {self.path} began. {ANOTHER_FOLDER}",
        )

    def finished_result(self) -> dict[str, Any] | None:
        """The result, if the job has ended under these stop rules and all its files are whole."""
        result = read_result(self.path)
        if not result or _in_force(result.get("stop", {})) != _in_force(self.stop):
            return None
        if "checksums" in result:
            is_whole = result["checksums"] == self._checksums(result["checksums"])
        else:  # nothing vouches for its files, so they are written again if they can be
            is_whole = not (self.path / CHECKPOINT).exists()
        patterns = (*self.expected, *result.get("files", ()))
        return result if is_whole and all(any(self.path.glob(p)) for p in patterns) else None

    def claim(self) -> None:
        """Mark the folder as this job's, and as unfinished."""
        if is_old := self.path.exists():
            remove_partials(self.path, self._own_names())
        if not (is_old and (self.path / MARKER).exists()):
            marker = stamped(
                "run", {"settings": self.identity, "data": self.digest, "code": self.code}
            )
            write_atomically(self.path / MARKER, marker)
        parts = (_as_yaml(pickle.dumps(item)) for item in self.config.items())
        write_atomically(self.path / CONFIG, "".join(parts))
        if is_old:
            for stale in (RESULT, ERROR, *self.stale):
                (self.path / stale).unlink(missing_ok=True)

    def finish(self, result: Mapping[str, Any]) -> dict[str, Any]:
        """Write the result, which lists the job's `files`. It is there only when all else is."""
        checksums = self._checksums(result["files"])
        text = orjson.dumps({**result, "checksums": checksums}, option=_JSON)  # with NaN as null
        write_atomically(self.path / RESULT, text)
        whole: dict[str, Any] = orjson.loads(text)
        return whole

    def _own_names(self) -> tuple[str, ...]:
        return (MARKER, CONFIG, RESULT, ERROR, MODEL, *self.names)

    def _checksums(self, names: Sequence[str]) -> dict[str, int]:
        contents = {name: content_of(self.path, name) for name in names}
        return {name: zlib.crc32(each) for name, each in contents.items() if each is not None}


def read_result(folder: Path) -> dict[str, Any] | None:
    """None if there is none, or only a damaged one: the checkpoint can make it again."""
    try:
        result: dict[str, Any] = orjson.loads(content_of(folder, RESULT) or b"")
    except ValueError:
        return None
    return result


def score(result: Mapping[str, Any]) -> float:
    """The loss to rank by: the validation loss, if there is one, or minus the worth of a set."""
    if "set" in result:
        return -float(next(iter(result["statistics"].values())))
    loss = result["loss"] if result["validation_loss"] is None else result["validation_loss"]
    return math.inf if loss is None else float(loss)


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


def _in_force(rules: Mapping[str, Any]) -> dict[str, Any]:
    return {rule: limit for rule, limit in rules.items() if limit is not None}


@lru_cache(256)
def _as_yaml(item: bytes) -> str:
    """A key and its value, pickled to be hashable. Dumping is slow, and jobs share most keys."""
    key, value = pickle.loads(item)
    return yaml.dump({key: value}, None, _Dumper, sort_keys=False, allow_unicode=True)


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True  # two keys' anchors would have one name
