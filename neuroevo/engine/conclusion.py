"""A noisy run's result, chosen and then scored on draws that nothing has seen."""

import torch
from torch import Tensor

from neuroevo.backends import Backend
from neuroevo.engine.step import Pack, contender, leader
from neuroevo.operators.sampling import FINAL, RUN_OFF, stream_key
from neuroevo.tasks import Task


def conclude(backend: Backend, pack: Pack) -> dict[str, Tensor]:
    """Each run's `genome`, its `loss` and perhaps `validation_loss`, and all its `evaluations`."""
    task, runs, (tally, champion) = backend.task, pack.runs, pack.progress
    evaluations = tally.evaluations.clone()

    def scored(judge: Task, genomes: Tensor, stream: int) -> Tensor:
        assert judge.final is not None
        if judge is task:
            evaluations.add_(genomes.shape[1] * judge.final.cost)
        key = stream_key(runs.seed, tally.generation, stream)
        return backend.scorer(judge.final)(genomes, runs.instance, key)

    genome, generation = champion[:, None], tally.champion_generation
    # The champion may only have been lucky, so it meets the last generation's best.
    last = contender(pack.algorithm, pack.state, task, leader(pack.algorithm, pack.state)[0])
    losses = scored(task.validation or task, torch.cat([genome, last], 1), RUN_OFF)
    wins = losses[:, 1] < losses[:, 0]
    genome = torch.where(wins[:, None, None], last, genome)
    generation = torch.where(wins, tally.generation, generation)
    outcome = {"genome": genome[:, 0], "loss": scored(task, genome, FINAL)[:, 0]}
    if task.validation:
        outcome["validation_loss"] = scored(task.validation, genome, FINAL)[:, 0]
    return outcome | {"best_generation": generation, "evaluations": evaluations}
