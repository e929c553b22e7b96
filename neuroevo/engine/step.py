"""One generation of a pack as tensor ops. Nothing here waits for a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuroevo.algorithms import Algorithm
from neuroevo.algorithms.base import Generation, first_loss
from neuroevo.algorithms.bounds import clamped
from neuroevo.backends import Backend, Score
from neuroevo.engine.convergence import Convergence, watch
from neuroevo.engine.stopping import score_of_set
from neuroevo.errors import require
from neuroevo.formulas.on_torch import formulas
from neuroevo.formulas.progress import CONVERGED, RUNNING
from neuroevo.operators.replacement import ascending
from neuroevo.operators.sampling import SCORED_ROWS, STEADY, VALIDATION
from neuroevo.operators.statistics import observe
from neuroevo.operators.variation import pick
from neuroevo.state import (
    DIVERSITY_SAMPLE,
    Limits,
    Progress,
    Runs,
    Scores,
    Tally,
    ceil_div,
    map_tensors,
)
from neuroevo.tasks import Task


class Pack(NamedTuple):
    """Everything that has a `runs` axis, and the algorithm's `Usage`."""

    algorithm: Algorithm
    runs: Runs
    asked: Tensor | None  # None if every run uses all that is asked
    rivals: Tensor
    most_rivals: int
    state: Any = None
    progress: Any = None
    convergence: Convergence | None = None  # if that is watched

    def generation(self, number: Tensor, backend: Backend) -> Generation:
        return Generation(number, self.runs, backend, self.algorithm.population)

    def stop_reasons(self) -> Tensor:
        reasons = formulas.progress.stop_reason(self.progress.tally, self.runs.limits)
        if self.convergence:
            return reasons.masked_fill(self.convergence.reached & (reasons == RUNNING), CONVERGED)
        return reasons

    def limits(self) -> Limits:
        """For the backends, to which a run that has converged has no generations left."""
        limits = self.runs.limits
        if self.convergence:
            return limits._replace(generations=limits.generations * ~self.convergence.reached)
        return limits

    def running(self, backend: Backend) -> Tensor:
        return backend.running(self.progress.tally, self.limits())

    def loop(self, backend: Backend) -> Callable[..., None] | None:
        """The backend's own, unless a generation has steps that it does not take."""
        plain = self.convergence is None and self.algorithm.least_noise is None
        return self.algorithm.whole_generations(backend) if plain else None

    def told(
        self, at: Generation, genomes: Tensor, losses: Tensor, notes: Any, champion_loss: Tensor
    ) -> "Pack":
        state = tell(self.algorithm, self.state, at, genomes, losses, notes)
        watched = self.convergence and watch(self.convergence, state, champion_loss)
        return self._replace(state=state, convergence=watched)


def first_step(backend: Backend, pack: Pack, known: Tensor | None) -> tuple[Pack, Tensor]:
    """Generation 0, or a restart, and its row of history. A state that it has is scored anew."""
    algorithm, zero = pack.algorithm, torch.zeros_like(pack.runs.instance)
    number = pack.progress.tally.generation + 1 if pack.progress else zero
    generation = pack.generation(number, backend)
    genomes = pack.state.genomes if pack.state else ask(algorithm, None, generation, known)[0]
    losses = _scored(backend.score, backend.task, genomes, generation, SCORED_ROWS)
    worst = torch.full_like(zero, torch.inf, dtype=losses.dtype)
    before = pack.progress or Progress(
        Tally(zero - 1, zero, zero, worst, worst, worst, worst, zero), genomes[:, 0]
    )
    if pack.state:
        pack = pack._replace(state=pack.state._replace(losses=losses))
    else:
        pack = pack.told(generation, genomes, losses, None, before.tally.champion_loss)
    scores = _scores(backend, pack, generation, losses, zero + losses.shape[1], 0)
    return _observed(pack, generation, scores, partial(observe, before=before))


def step(backend: Backend, pack: Pack, running: Tensor | None = None) -> tuple[Pack, Tensor]:
    """The next generation and its row of history."""
    algorithm, state, task = pack.algorithm, pack.state, backend.task
    generation = pack.generation(pack.progress.tally.generation + 1, backend)
    generation.running = running
    children, notes = ask(algorithm, state, generation)
    genomes, born, scored = children, children.shape[1], pack.asked
    scored = torch.full_like(pack.rivals, born) if scored is None else scored
    # Under noise, parents are scored again, or a lucky draw would keep one for ever.
    again = min(pack.most_rivals, state.losses.shape[1]) if task.noisy else 0
    if again:
        genomes = torch.cat([children, state.genomes[:, :again]], 1)
    losses = _scored(backend.score, task, genomes, generation, SCORED_ROWS)
    if again:
        state = state._replace(losses=torch.cat([losses[:, born:], state.losses[:, again:]], 1))
        losses = losses[:, :born]
    observer = partial(backend.observe, before=pack.progress, limits=pack.limits())
    champion_loss = pack.progress.tally.champion_loss
    pack = pack._replace(state=state).told(generation, children, losses, notes, champion_loss)
    others = (pack.rivals.clamp_max(again) if again else 0) + algorithm.own_evaluations
    scores = _scores(backend, pack, generation, losses, scored, others)
    return _observed(pack, generation, scores, observer)


def step_unless_stopped(backend: Backend, pack: Pack) -> tuple[Pack, Tensor]:
    """`step`, for when the host cannot look: a run that has stopped stays as it is."""
    running = pack.running(backend)

    def chosen(new: Tensor, old: Tensor) -> Tensor:
        return new if new is old else new.where(running.view(-1, *[1] * (new.ndim - 1)), old)

    after, row = step(backend, pack, running)
    state = map_tensors(chosen, after.state, pack.state)
    convergence = map_tensors(chosen, after.convergence, pack.convergence)
    return after._replace(state=state, convergence=convergence), row


def ask(
    algorithm: Algorithm, state: Any, generation: Generation, known: Tensor | None = None
) -> tuple[Tensor, Any]:
    """Candidates that are finite, within the bounds and whole, and the algorithm's notes."""
    if state is None:
        return algorithm.rounded(algorithm.start(generation, known)), None
    genomes, notes = algorithm.ask(state, generation)
    if not algorithm.KEEPS_BOUNDS:
        genomes = clamped(genomes.nan_to_num(), algorithm.box).to(generation.backend.task.dtype)
    return algorithm.rounded(genomes, generation if algorithm.DITHERED else None), notes


def tell(
    algorithm: Algorithm, state: Any, at: Generation, genomes: Tensor, losses: Tensor, notes: Any
) -> Any:
    """The next state. The first must be one that can be packed, saved and ranked."""
    if state is not None:
        return algorithm.tell(state, genomes, losses, notes)
    algorithm.check_numbers(losses[0, 0].numel())
    state = algorithm.init(genomes, losses, at)
    require(
        isinstance(state, algorithm.state_type())
        and {"genomes", "losses"} <= set(getattr(state, "_fields", ()))
        and all(torch.is_tensor(each) and each.shape[:1] == genomes.shape[:1] for each in state)
        and state.genomes.shape == (*state.losses.shape[:2], genomes.shape[2]),
        f"{algorithm.name}.init must return its State: a named tuple of tensors that lead with the "
        "axis of runs, among them genomes [runs, count, genes] and their losses [runs, count].",
    )
    return state


def leader(algorithm: Algorithm, state: Any) -> tuple[Tensor, Tensor]:
    """The best genome and then some evenly spaced by rank, and the best's loss."""
    losses = first_loss(state.losses)
    stride = ceil_div(losses.shape[1], DIVERSITY_SAMPLE)
    if algorithm.RANKED:
        return state.genomes[:, ::stride], losses[:, 0]
    losses, order = ascending(losses)
    return pick(state.genomes, order[:, ::stride]), losses[:, 0]


def contender(algorithm: Algorithm, state: Any, task: Task, best: Tensor) -> Tensor:
    """The generation's candidate for the result. Under noise, a mean beats a lucky sample."""
    centre = algorithm.centre(state) if task.noisy else None
    return best[:, :1] if centre is None else centre


def _scored(score: Score, task: Task, genomes: Tensor, at: Generation, stream: int) -> Tensor:
    return score(genomes, at.runs.instance, at.key(stream) if task.noisy else at.runs.seed)


def _scores(
    backend: Backend, pack: Pack, generation: Generation, new: Tensor, counted: Tensor, others: Any
) -> Scores:
    """`counted` of the `new` losses are each run's own, and it has made `others` evaluations."""
    task, (sample, loss) = backend.task, leader(pack.algorithm, pack.state)
    best = contender(pack.algorithm, pack.state, task, sample)
    if task.steady:
        loss = first_loss(_scored(backend.steady, task.steady, best, generation, STEADY))[:, 0]
        others = others + task.steady.cost
    score = loss
    if task.validation:
        score = _scored(backend.validation, task.validation, best, generation, VALIDATION)
        score = first_loss(score)[:, 0]
    losses, new = first_loss(pack.state.losses), first_loss(new)
    return Scores(sample, losses, best[:, 0], loss, score, new, counted, counted + others)


def _observed(
    pack: Pack, generation: Generation, scores: Scores, observer: Callable[[Scores], Any]
) -> tuple[Pack, Tensor]:
    """With the algorithm's own statistics at the end of the row."""
    algorithm, counted = pack.algorithm, scores
    if algorithm.STATISTICS:
        own = algorithm.statistics(pack.state, generation).to(scores.loss.dtype)
        if algorithm.FINDS_SET:
            counted = scores._replace(score=score_of_set(own[:, 0], generation.number))
    progress, row = observer(counted)
    if algorithm.STATISTICS:
        row = torch.cat([row[:, :2], scores.score[:, None], row[:, 3:], own], 1)
    return pack._replace(progress=progress), row
