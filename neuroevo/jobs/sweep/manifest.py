"""A sweep's jobs, as its folder records them. Importing this does not import torch."""

import hashlib
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from neuroevo.errors import UserError, require
from neuroevo.jobs.folder import ANOTHER_FOLDER, MARKER, SWEEP_MARKER, require_free
from neuroevo.storage import reading, remove_partials, stamped, unstamped, write_atomically

MAX_JOBS = 200_000
LONGEST_NAME = 120
RESULTS, REPORT, SUMMARY = "results.csv", "report.html", "summary"


class Entry(NamedTuple):
    name: str  # of the job's folder
    values: dict[str, str]  # by swept key
    overrides: list[str]  # the same, in Hydra's grammar

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Say which job a mistake is in."""
        try:
            yield
        except UserError as error:
            raise UserError(f"Job {self.name}: {error} No job was run.") from None


@dataclass(frozen=True)
class Sweep:
    out: Path
    shared: list[str]  # the arguments that all jobs have in common
    entries: list[Entry]

    @property
    def keys(self) -> list[str]:
        return list(self.entries[0].values)

    def command(self, entry: Entry, device: str) -> str:
        """The command that runs one job alone. Alone, `auto` might choose another device."""
        own = (text for text in (*self.shared, *entry.overrides) if not text.startswith("device="))
        return " ".join(["neuroevo train", *map(_for_a_shell, [*own, f"device={device}"])])

    def check(self) -> None:
        """Refuse a folder that holds anything but this sweep, or a part of it."""
        ((name, count),) = Counter(entry.name.casefold() for entry in self.entries).most_common(1)
        require(count == 1, f"{count} jobs would share the folder {name}. Give each value once.")
        if not (self.out / SWEEP_MARKER).exists():
            return require_free(self.out, (MARKER, RESULTS, REPORT, SUMMARY))
        names = {entry.name for entry in self.entries}
        for entry in self.load(self.out).entries:
            require(
                entry.name in names,
                f"{self.out} holds a sweep with the job {entry.name}, which this one lacks. "
                f"A sweep can only grow. {ANOTHER_FOLDER}",
            )
        return None

    def save(self) -> None:
        content = {"shared": self.shared, "jobs": [entry._asdict() for entry in self.entries]}
        remove_partials(self.out, (SWEEP_MARKER, RESULTS, REPORT))
        write_atomically(self.out / SWEEP_MARKER, stamped("sweep", content))

    @classmethod
    def load(cls, out: Path) -> Self:
        path = out / SWEEP_MARKER
        with reading(path, "sweep", "Delete it and repeat the sweep's command."):
            content = unstamped("sweep", path.read_bytes(), path)
            return cls(out, content["shared"], [Entry(**entry) for entry in content["jobs"]])


def _for_a_shell(argument: str) -> str:
    can_be_double_quoted = "'" in argument and not set(argument) & set('"$`\\!')
    return f'"{argument}"' if can_be_double_quoted else shlex.quote(argument)


def folder_name(values: Mapping[str, str]) -> str:
    """The swept values, safe as one folder's name on any system. A digest keeps it unique."""
    keys = sorted(values, key=lambda key: (key == "seed", key))  # however they were typed
    typed = ",".join(f"{key}={values[key]}" for key in keys) or "job"
    safe = re.sub(r"[^\w=,.+\[\]-]|\.$", "_", typed).encode()[:LONGEST_NAME].decode(errors="ignore")
    return safe if safe == typed else f"{safe}~{hashlib.sha256(typed.encode()).hexdigest()[:8]}"
