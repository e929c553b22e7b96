"""One run at one generation, on the host: all that is needed to report on it or to go on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from neuroevo.state import STATISTICS, Tally
from neuroevo.storage import AnyPath, load_arrays, reading, save_arrays

PARTS = ("state", "outcome", "convergence")  # whose arrays are stored under their name


@dataclass(frozen=True)
class Snapshot:
    """There is no generator's state in it: draws follow from the seed and the generation."""

    state: dict[str, np.ndarray]  # the algorithm's, by field
    progress: dict[str, np.ndarray]  # the champion, and each field of Tally
    history: np.ndarray  # [generations + 1, STATISTICS and then the algorithm's own]
    seconds: float
    stop_reason: str
    backend: str
    device: str
    # Derived from the rest: the `mean`, the state's `order` by loss, and what `conclude` gives.
    outcome: dict[str, np.ndarray] = field(default_factory=dict)
    # The names of the algorithm's own `statistics` and, if it finds a set, of a score's `numbers`.
    # A result in Python adds digests of the algorithm's `settings`.
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    convergence: dict[str, np.ndarray] = field(default_factory=dict)  # if that is watched
    restarts: Sequence[Sequence[int]] = ()  # the generation and the evaluations before each

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        """The curves of the algorithm's own."""
        own = self.history.T[len(STATISTICS) :]
        return dict(zip(self.labels.get("statistics", ()), own, strict=True))

    @property
    def has_set(self) -> bool:
        return "numbers" in self.labels

    @property
    def generation(self) -> int:
        return len(self.history) - 1

    @property
    def stopped(self) -> bool:
        return self.stop_reason != "running"

    @property
    def concluded(self) -> bool:
        return "genome" in self.outcome

    @property
    def population(self) -> int:
        """Generation 0's size. An algorithm of the user's may keep fewer in its state."""
        return int(self.outcome.get("population", len(self.state["losses"])))

    def evaluations(self) -> np.ndarray:
        """How many there had been by each generation. Between restarts, all have as many."""
        known = np.array([(0, self.population), *self.anew().restarts]).T
        return np.interp(np.arange(len(self.history)), known[0], known[1]).round().astype(np.int64)

    def anew(self) -> Self:
        """The run with no state, so that its next generation is a restart."""
        restarts = (*self.restarts, (self.generation, int(self.progress["evaluations"])))
        return replace(self, state={}, outcome={}, convergence={}, restarts=restarts)

    def save(self, path: AnyPath) -> None:
        arrays = {
            f"{part}.{name}": array for part in PARTS for name, array in getattr(self, part).items()
        }
        facts = {key: getattr(self, key) for key in ("seconds", "stop_reason", "backend", "device")}
        facts |= {key: value for key in ("labels", "restarts") if (value := getattr(self, key))}
        save_arrays(path, "checkpoint", arrays | self.progress | {"history": self.history}, facts)

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        with reading(path, "checkpoint", "Restore it, or choose another out=."):
            arrays, facts = load_arrays(path, "checkpoint")
            progress = {name: arrays[name] for name in (*Tally._fields, "champion")}
            for part in PARTS:
                names = (name for name in arrays if name.startswith(f"{part}."))
                facts[part] = {name.removeprefix(f"{part}."): arrays[name] for name in names}
            if facts.pop("version") == 1:  # which sorted every state, and noted that in some
                facts["state"].pop("order", None)
            del facts["format"]
            return cls(progress=progress, history=arrays["history"], **facts)
