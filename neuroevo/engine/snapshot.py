"""One run at one generation, on the host: all that is needed to report on it or to go on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo.state import Progress
from neuroevo.storage import AnyPath, load_arrays, reading, save_arrays


@dataclass(frozen=True)
class Snapshot:
    """There is no generator's state in it: draws follow from the seed and the generation."""

    state: dict[str, np.ndarray]  # the algorithm's, by field
    progress: dict[str, np.ndarray]  # by field of Progress
    history: np.ndarray  # [generations + 1, STATISTICS]
    seconds: float
    stop_reason: str
    backend: str
    device: str

    @property
    def generation(self) -> int:
        return len(self.history) - 1

    @property
    def stopped(self) -> bool:
        return self.stop_reason != "running"

    def save(self, path: AnyPath) -> None:
        arrays = {f"state.{name}": array for name, array in self.state.items()}
        facts = {key: getattr(self, key) for key in ("seconds", "stop_reason", "backend", "device")}
        save_arrays(path, "checkpoint", arrays | self.progress | {"history": self.history}, facts)

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        with reading(path, "checkpoint", "Restore it, or choose another out=."):
            arrays, facts = load_arrays(path, "checkpoint")
            progress = {name: arrays.pop(name) for name in Progress._fields}
            history = arrays.pop("history")
            state = {name.removeprefix("state."): array for name, array in arrays.items()}
            del facts["format"], facts["version"]
            return cls(state, progress, history, **facts)
