"""Several networks that evolve apart, each on its own task, as one run with one genome.

The members of a pack's runs are a larger pack, `[runs × members, individuals, genes]`.
"""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import torch
from torch import Tensor

from neuroevo.algorithms.base import Algorithm, Generation, Usage, packed
from neuroevo.algorithms.bounds import clamped
from neuroevo.backends import Score, choose_backend
from neuroevo.engine.step import ask, leader, tell
from neuroevo.formulas.on_torch import formulas
from neuroevo.state import map_tensors
from neuroevo.tasks import Task

FIRST_OUTPUTS = 0.01  # times the weights of the last layer, so that members start almost silent
LEAST_LOSS, MOST_LOSS = 1e-30, 1e30


class Ensemble(Task):
    """A genome is its members' one after another, and its loss the geometric mean of theirs.

    Member `k` of instance `i` is instance `i × members + k` of `member` and of `held_out`. Its loss
    on the first is multiplied by exp(`decay[i]` × the sum of its squared weights).
    """

    def __init__(
        self, member: Task, held_out: Task, members: int, decay: Tensor, backend: str
    ) -> None:
        self.members, self.backend = members, choose_backend(backend, member)
        self.genes, self.dtype, self.device = members * member.genes, member.dtype, member.device
        self._score: Score = self.backend.score
        self.scored_by = self.backend.name
        self._decay = decay.repeat_interleave(members)[:, None]
        self.validation = self.with_attributes(
            _score=self.backend.scorer(held_out), _decay=0 * self._decay
        )

    def score(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        return self.mean(self.each(self.apart(genomes), *self.of_members(instance, key)))

    def each(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        penalty = self._decay[instance] * genomes.square().sum(2)
        return self._score(genomes, instance, key).clamp_min(LEAST_LOSS) * penalty.exp()

    def of_members(self, instance: Tensor, seed: Tensor) -> tuple[Tensor, Tensor]:
        number = torch.arange(self.members, device=self.device)
        seeds = formulas.draws.draw(seed[:, None], number.int())
        return (instance[:, None] * self.members + number).flatten(), seeds.flatten()

    def apart(self, genomes: Tensor) -> Tensor:
        return genomes.unflatten(2, (self.members, -1)).transpose(1, 2).flatten(0, 1).contiguous()

    def joined(self, genomes: Tensor) -> Tensor:
        return genomes.unflatten(0, (-1, self.members)).transpose(1, 2).flatten(2)

    def mean(self, losses: Tensor) -> Tensor:
        """A member that overflows may yet recover, so it must not end the others' run."""
        logs = losses.clamp_max(MOST_LOSS).double().log().unflatten(0, (-1, self.members))
        return logs.mean(1).exp().to(losses.dtype)


@dataclass(frozen=True, kw_only=True)
class Members(Algorithm):
    """Each member takes a step of `search`. Their means, or else their best, are the candidate.

    The state's genomes are that, and then the members' populations side by side.
    """

    SMALLEST_POPULATION = 1
    RANKED = KEEPS_BOUNDS = True

    search: Algorithm  # a pack's has tensors `[runs, members, …]`, as the state has

    @classmethod
    def pack(cls, runs: Sequence[Self], task: Any) -> Algorithm:
        searches = [run.search for run in runs for _ in range(task.members)]
        search, first = packed(searches, task.backend.task), searches[0]
        each = (first.usage().asked or first.population) + search.own_evaluations
        return runs[0].with_attributes(
            search=_by_run(search, task.members),
            own_evaluations=task.members * each,
        )

    @property
    def restarts(self) -> int:  # type: ignore[override]
        return self.search.restarts

    def restarted(self, times: int) -> Self:
        search = self.search.restarted(times)
        return replace(self, search=search, population=search.population)

    def shape(self) -> tuple[object, ...]:
        return type(self), self.search.shape()

    def usage(self) -> Usage:
        return Usage(None, 0)

    def state_type(self) -> Any:
        return _state_type(self.search.state_type()._fields)

    def start(self, generation: Generation, known: Tensor | None) -> Tensor:
        task, search, own = self._of_members(generation)
        if known is not None:
            return task.joined(ask(search, None, own, task.apart(known))[0])
        genomes = search.start(own, None)
        genomes[:, :, task.backend.task.layers[-1].offset :] *= FIRST_OUTPUTS
        return task.joined(search.rounded(clamped(genomes, search.box)))

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> Any:
        task, search, own = self._of_members(generation)
        each = task.apart(genomes)
        losses = task.each(each, own.runs.instance, own.runs.seed)
        state = tell(search, None, own, each, losses, None)
        best = _candidate(task, search, state)
        loss = task.score(best, generation.runs.instance, generation.runs.seed)
        return self.tell(None, best, loss, (task, state))

    def ask(self, state: Any, generation: Generation) -> tuple[Tensor, Any]:
        task, search, own = self._of_members(generation)
        state = search.state_type()(*(each.flatten(0, 1) for each in state[2:]))
        genomes, notes = ask(search, state, own)
        losses = task.each(genomes, own.runs.instance, own.runs.seed)
        state = search.tell(state, genomes, losses, notes)
        return _candidate(task, search, state), (task, state)

    def tell(self, state: Any, genomes: Tensor, losses: Tensor, notes: Any) -> Any:
        task, members = notes
        return self.state_type()(
            torch.cat([genomes, task.joined(members.genomes)], 1),
            torch.cat([losses, task.mean(members.losses)], 1),
            *_by_run(members, task.members),
        )

    def _of_members(self, generation: Generation) -> tuple[Ensemble, Algorithm, Generation]:
        task, runs = generation.backend.task, generation.runs
        search = map_tensors(lambda each: each.flatten(0, 1), self.search)
        instance, seed = task.of_members(runs.instance, runs.seed)
        number = generation.number.repeat_interleave(task.members)
        runs = runs._replace(seed=seed, instance=instance)
        return task, search, Generation(number, runs, task.backend, search.population)


def _candidate(task: Ensemble, search: Algorithm, state: Any) -> Tensor:
    centre = search.centre(state)
    return task.joined(leader(search, state)[0][:, :1] if centre is None else centre)


def _by_run(tree: Any, members: int) -> Any:
    return map_tensors(lambda each: each.unflatten(0, (-1, members)), tree)


@cache
def _state_type(fields: tuple[str, ...]) -> Any:
    return namedtuple("State", ["genomes", "losses", *(f"member_{name}" for name in fields)])
