"""What a run has found, whatever its task."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from neuroevo.engine.sets import Archive, Front, SolutionSet
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import require
from neuroevo.networks.model import Model
from neuroevo.tasks import Instance


class Curves(NamedTuple):
    """One value per generation, from generation 0."""

    best: np.ndarray  # the training loss of the generation's best
    mean: np.ndarray  # of the losses that are finite
    validation: np.ndarray | None  # the validation loss of the generation's best
    diversity: np.ndarray  # the standard deviation of a gene across the population


@dataclass(frozen=True)
class Result:
    """The best individual of any generation: by its validation loss, if it has one."""

    genome: np.ndarray = field(repr=False)
    loss: float
    validation_loss: float | None
    best_generation: int
    generations: int
    evaluations: int
    restarts: int
    overflows: int  # evaluations whose loss was not finite
    stop_reason: str
    seconds: float
    backend: str
    device: str
    model: Any = field(repr=False)  # a Model, if the genome is a network's
    mean: np.ndarray | None = field(repr=False)  # of the algorithm's distribution, if it has one
    history: Curves = field(repr=False)
    snapshot: Snapshot = field(repr=False)  # to save, and to go on from

    @classmethod
    def of(cls, snapshot: Snapshot, instance: Instance) -> Self:
        progress, validates = snapshot.progress, instance.validates
        require(np.isfinite(progress["champion_score"]), instance.no_finite_loss)
        require(
            not (snapshot.has_set and snapshot.concluded) or len(snapshot.outcome["set.losses"]),
            "No candidate met all the constraints, which must be 0 or less. Check their signs, or "
            "search for longer.",
        )
        found: dict[str, Any] = {
            "genome": progress["champion"],
            "loss": progress["champion_loss"],
            "validation_loss": progress["champion_score"],
            "best_generation": progress["champion_generation"],
            "evaluations": progress["evaluations"],
        }
        found |= snapshot.outcome
        if instance.takes_last and not snapshot.restarts:  # or the last may have only just begun
            found |= {
                "genome": snapshot.state["genomes"][0],
                "best_generation": snapshot.generation,
            }
        found |= {} if snapshot.has_set else instance.preferred(found["genome"])
        best, mean, validation, diversity = snapshot.history.T[: len(Curves._fields)]
        return cls(
            genome=found["genome"].copy(),
            loss=float(found["loss"]),
            validation_loss=float(found["validation_loss"]) if validates else None,
            best_generation=int(found["best_generation"]),
            generations=snapshot.generation,
            evaluations=int(found["evaluations"]),
            restarts=len(snapshot.restarts),
            overflows=int(progress["overflows"]),
            stop_reason=snapshot.stop_reason,
            seconds=snapshot.seconds,
            backend=snapshot.backend,
            device=snapshot.device,
            model=instance.model(found["genome"].copy()),
            mean=found.get("mean"),
            history=Curves(best, mean, validation if validates else None, diversity),
            snapshot=snapshot,
        )

    @property
    def front(self) -> Front:
        return Front.required(SolutionSet.of(self.snapshot, self.model))

    @property
    def archive(self) -> Archive:
        return Archive.required(SolutionSet.of(self.snapshot, self.model))

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        """The algorithm's own, by name, with one value per generation."""
        return self.snapshot.statistics

    @property
    def population(self) -> dict[str, np.ndarray]:
        """The algorithm's last state, with its `genomes` and `losses` the best first."""
        state, order = self.snapshot.state, self.snapshot.outcome.get("order", slice(None))
        return state | {name: state[name][order] for name in ("genomes", "losses")}

    def models(self, count: int | None = None) -> list[Model]:
        """The last generation's best `count` individuals, of those with a finite loss."""
        require(
            isinstance(self.model, Model),
            "Only a single network has models. The genomes are in `population`.",
        )
        genomes, losses = (self.population[name] for name in ("genomes", "losses"))
        genomes = genomes[np.isfinite(losses).reshape(len(losses), -1).all(1)]
        return [replace(self.model, genome=genome) for genome in genomes[:count]]

    def facts(self) -> dict[str, Any]:
        """Its plain numbers and words."""
        arrays = ("genome", "model", "mean", "history", "snapshot")
        return {name: value for name, value in vars(self).items() if name not in arrays}


Minimum = Result  # what `minimize` returns
