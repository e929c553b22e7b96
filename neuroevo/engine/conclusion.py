"""A result that is a set, or is noisy: chosen, and then scored on draws that nothing has seen."""

import numpy as np
import torch
from torch import Tensor

from neuroevo.algorithms.base import first_loss
from neuroevo.backends import Backend
from neuroevo.engine.step import Pack, contender, leader
from neuroevo.operators.sampling import FINAL, RUN_OFF, VALIDATION, stream_key
from neuroevo.operators.variation import pick
from neuroevo.tasks import Task


def conclude(backend: Backend, pack: Pack) -> dict[str, Tensor]:
    """Each run's `genome`, its `loss` and perhaps `validation_loss`, and all its `evaluations`."""
    task, runs, (tally, champion) = backend.task, pack.runs, pack.progress
    outcome = collect(backend, pack, anew=True) if pack.algorithm.FINDS_SET else {}
    evaluations = outcome.get("evaluations", tally.evaluations).clone()

    def scored(judge: Task, genomes: Tensor, stream: int) -> Tensor:
        last = judge.final or judge.steady or judge
        if judge is task:
            evaluations.add_(genomes.shape[1] * last.cost)
        key = stream_key(runs.seed, tally.generation, stream)
        return first_loss(last.scored_with(backend.scorer)(genomes, runs.instance, key))

    genome, generation = champion[:, None], tally.champion_generation
    if outcome:  # the set's best by the first loss
        losses = first_loss(outcome.get("set.validation_losses", outcome["set.losses"]))
        best = losses.where(outcome["set.chosen"], torch.inf).argmin(1, keepdim=True)
        genome, generation = pick(outcome["set.genomes"], best), tally.generation
        outcome["loss"] = first_loss(outcome["set.losses"]).gather(1, best)[:, 0]
    else:  # The champion may only have been lucky, so it meets the last generation's best.
        last = contender(pack.algorithm, pack.state, task, leader(pack.algorithm, pack.state)[0])
        losses = scored(task.validation or task, torch.cat([genome, last], 1), RUN_OFF)
        wins = losses[:, 1] < losses[:, 0]
        genome = torch.where(wins[:, None, None], last, genome)
        generation = torch.where(wins, tally.generation, generation)
    outcome["genome"] = genome[:, 0]
    if task.final:
        outcome["loss"] = scored(task, genome, FINAL)[:, 0]
    if task.validation:
        outcome["validation_loss"] = scored(task.validation, genome, FINAL)[:, 0]
    return outcome | {"best_generation": generation, "evaluations": evaluations}


def collect(backend: Backend, pack: Pack, *, anew: bool) -> dict[str, Tensor]:
    """The solutions, and which are `chosen`. Scoring them `anew` leaves no lucky one among them."""
    task, runs, found = backend.task, pack.runs, pack.algorithm.solutions(pack.state)
    present = first_loss(found.losses).isfinite()
    # Those that are present come first. The rest repeat one, since they may be scored.
    order, count = (~present).argsort(dim=1, stable=True), present.sum(1)
    order = order[:, : max(1, int(count.max()))]
    present = present.gather(1, order)
    order = order.where(present, order[:, :1])
    genomes, losses = pick(found.genomes, order), pick(found.losses, order)
    arrays, outcome = {"genomes": genomes, "reference": found.reference, "grid": found.grid}, {}
    if anew:
        generation, evaluations = pack.progress.tally.generation, pack.progress.tally.evaluations
        if task.steady:
            key = stream_key(runs.seed, generation, RUN_OFF)
            losses = backend.steady(genomes, runs.instance, key)
            outcome["evaluations"] = evaluations + count * task.steady.cost
        if task.validation:
            key = stream_key(runs.seed, generation, VALIDATION)
            arrays["validation_losses"] = backend.validation(genomes, runs.instance, key)
    arrays["losses"] = losses = losses.where(present[:, :, None], torch.inf)
    arrays["chosen"] = pack.algorithm.chosen(losses, backend)
    return outcome | {f"set.{name}": each for name, each in arrays.items() if each is not None}


def only_chosen(outcome: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One run's outcome, with the chosen alone of any solutions."""
    if (chosen := outcome.pop("set.chosen", None)) is None:
        return outcome
    rows = outcome.keys() & {"set.genomes", "set.losses", "set.validation_losses"}
    return outcome | {name: outcome[name][chosen] for name in rows}
