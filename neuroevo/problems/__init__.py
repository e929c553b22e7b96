"""What a job is about: its task, a digest for resuming, and what to write at the end."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.settings import Settings

if TYPE_CHECKING:
    from neuroevo.engine.result import Result
    from neuroevo.tasks import Instance

MODEL, PREDICTIONS, GENOME = "model.safetensors", "predictions.csv", "genome.csv"
LOSS_PLOT, EPISODE = "loss.png", "episode.csv"


class Problem:
    """A problem that has been loaded. The jobs of a sweep that have the same one share it."""

    digest: str  # of its data: a folder's run goes on only if this is the same
    files: tuple[str, ...]  # that `finish` writes
    plots: tuple[str, ...] = ()  # that `illustrate` writes or `draw` may return
    code: tuple[Any, ...] = ()  # the user's own, that it runs

    def instance(self, settings: Settings) -> "Instance":
        raise NotImplementedError

    def measure(self, settings: Settings) -> str:
        """A digest that is the same for two runs if their losses can be compared."""
        raise NotImplementedError

    def save(self, out: Path, result: "Result") -> None:
        """Write the best so far."""
        raise NotImplementedError

    def finish(self, out: Path, result: "Result", settings: Settings) -> dict[str, Any]:
        """Write its `files`, and return its part of `result.json`.

        That has a `subject`, as in "Evolved SUBJECT", and may have `metrics` and `notes`.
        """
        raise NotImplementedError

    def finish_all(
        self, outs: Sequence[Path], results: Sequence["Result"], settings: Sequence[Settings]
    ) -> list[dict[str, Any]]:
        """`finish` for several jobs. A problem whose jobs can be brief has this in its place."""
        return list(map(self.finish, outs, results, settings))

    def illustrate(self, out: Path, result: "Result", settings: Settings) -> None:
        """Write what only its plots need."""

    @staticmethod
    def draw(folder: Path) -> dict[str, bytes]:
        """Images by file name, from a finished folder alone. TensorBoard gets the first."""
        return {}
