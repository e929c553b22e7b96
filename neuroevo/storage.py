"""Files that are whole or absent, and the versioned format of models and checkpoints."""

# ruff: noqa: PTH103, PTH105, PTH110, PTH112, PTH118, PTH123
import io
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors

from neuroevo.errors import UserError, require
from neuroevo.lazy import np

AnyPath = str | os.PathLike[str]

VERSIONS = {"model": 2, "forecaster": 2, "checkpoint": 2, "system": 1, "run": 1, "sweep": 1}


def write_atomically(path: AnyPath, content: bytes | str) -> None:
    """Whatever interrupts this, `path` holds its old content or the new. Its folder is made."""
    path = os.fspath(path)  # pathlib would take longer than the writing
    folder, name = os.path.split(path)
    exists = os.access(path, os.F_OK)
    if not name or (exists and os.path.isdir(path)):
        raise UserError(f"{path} is a folder. Give the name of a file.")
    if folder and not os.access(folder, os.F_OK):
        os.makedirs(folder, exist_ok=True)
    partial = f"{path.removesuffix(name)}.{name}.{os.getpid()}.partial"
    try:
        with open(partial, "wb", io.DEFAULT_BUFFER_SIZE) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if exists:  # only then can a power cut lose anything, and syncing is slow
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


def content_of(folder: AnyPath, name: str) -> bytes | None:
    """None if there is no such file."""
    try:
        with io.FileIO(os.path.join(folder, name)) as file:
            return file.readall()
    except (FileNotFoundError, IsADirectoryError):
        return None


def remove_partials(folder: Path, names: Collection[str]) -> None:
    """Remove what `write_atomically` was writing to these `names` when its process was killed."""
    for partial in folder.glob(".*.partial"):
        name, _, process = partial.stem[1:].rpartition(".")
        if name in names and process.isdecimal():
            partial.unlink()


def stamped(kind: str, content: Mapping[str, Any]) -> str:
    """JSON that says what it is, and in which version of that format."""
    return json.dumps({"format": kind, "version": VERSIONS[kind], **content})


def unstamped(kind: str, text: str | bytes, path: AnyPath) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(text)
    require(content["format"] == kind, f"{path} holds a {content['format']}, not a {kind}.")
    require(
        content["version"] <= VERSIONS[kind],
        f"{path} is in format version {content['version']}, which is newer than this neuroevo "
        "reads. Upgrade neuroevo.",
    )
    return content


def save_arrays(
    path: AnyPath, kind: str, arrays: Mapping[str, "np.ndarray"], facts: Mapping[str, Any]
) -> None:
    import safetensors.numpy  # NumPy is slow to import

    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, {"neuroevo": stamped(kind, facts)}))


def load_arrays(
    path: AnyPath, kind: str, only: Sequence[str] = ()
) -> tuple[dict[str, "np.ndarray"], dict[str, Any]]:
    with safetensors.safe_open(path, "np") as file:
        facts = unstamped(kind, file.metadata()["neuroevo"], path)
        return {name: file.get_tensor(name) for name in only or file.keys()}, facts


def stored_kind(path: Path) -> str:
    """What a model file says that it is."""
    with reading(path, "model", "Copy it again."), safetensors.safe_open(path, "np") as file:
        return str(json.loads(file.metadata()["neuroevo"])["format"])


@contextmanager
def reading(path: AnyPath, kind: str, remedy: str) -> Iterator[None]:
    """Report whatever a damaged or foreign file makes its reader raise as the user's to fix."""
    require(not os.path.isdir(path), f"{path} is a folder. Name the {kind}'s file in it.")
    require(os.path.exists(path), f"There is no {kind} at {path}. Check the name and the folder.")
    try:
        yield
    except UserError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or is not a neuroevo {kind}. {remedy}") from error
