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
from neuroevo.errors import require
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.replacement import ascending
from neuroevo.operators.sampling import SCORED_ROWS, STEADY, VALIDATION
from neuroevo.operators.statistics import observe
from neuroevo.operators.variation import pick
from neuroevo.state import DIVERSITY_SAMPLE, Progress, Runs, Scores, Tally, ceil_div, map_tensors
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

    def generation(self, number: Tensor, backend: Backend) -> Generation:
        return Generation(number, self.runs, backend, self.algorithm.population)

    def stop_reasons(self) -> Tensor:
        return formulas.progress.stop_reason(self.progress.tally, self.runs.limits)


def first_step(backend: Backend, pack: Pack, known: Tensor | None) -> tuple[Pack, Tensor]:
    """Generation 0 and its row of history. If the pack has a state, that is scored anew."""
    algorithm, zero = pack.algorithm, torch.zeros_like(pack.runs.instance)
    generation = pack.generation(zero, backend)
    genomes = pack.state.genomes if pack.state else algorithm.start(generation, known)
    losses = _scored(backend.score, backend.task, genomes, generation, SCORED_ROWS)
    algorithm.check_numbers(losses[0, 0].numel())
    if pack.state:
        state = pack.state._replace(losses=losses)
    else:
        state = checked_state(algorithm, algorithm.init(genomes, losses, generation), genomes)
    worst = torch.full_like(zero, torch.inf, dtype=losses.dtype)
    nothing_yet = Progress(
        Tally(zero - 1, zero, zero, worst, worst, worst, worst, zero), genomes[:, 0]
    )
    pack = pack._replace(state=state)
    scores = _scores(backend, pack, generation, losses, zero + losses.shape[1], 0)
    return _observed(pack, generation, scores, partial(observe, before=nothing_yet))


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
    pack = pack._replace(state=algorithm.tell(state, children, losses, notes))
    others = (pack.rivals.clamp_max(again) if again else 0) + algorithm.own_evaluations
    scores = _scores(backend, pack, generation, losses, scored, others)
    observer = partial(backend.observe, before=pack.progress, limits=pack.runs.limits)
    return _observed(pack, generation, scores, observer)


def step_unless_stopped(backend: Backend, pack: Pack) -> tuple[Pack, Tensor]:
    """`step`, for when the host cannot look: a run that has stopped stays as it is."""
    running = backend.running(pack.progress.tally, pack.runs.limits)

    def chosen(new: Tensor, old: Tensor) -> Tensor:
        return new if new is old else new.where(running.view(-1, *[1] * (new.ndim - 1)), old)

    after, row = step(backend, pack, running)
    return after._replace(state=map_tensors(chosen, after.state, pack.state)), row


def ask(algorithm: Algorithm, state: Any, generation: Generation) -> tuple[Tensor, Any]:
    """Candidates that are finite and within the bounds, and the algorithm's notes."""
    genomes, notes = algorithm.ask(state, generation)
    if not algorithm.KEEPS_BOUNDS:
        genomes = clamped(genomes.nan_to_num(), algorithm.box).to(generation.backend.task.dtype)
    return genomes, notes


def checked_state(algorithm: Algorithm, state: Any, genomes: Tensor) -> Any:
    """The first state, if it can be packed, saved and ranked."""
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
        # For patience, a set has improved when it is worth more.
        counted = scores._replace(score=-own[:, 0]) if algorithm.FINDS_SET else scores
    progress, row = observer(counted)
    if algorithm.STATISTICS:
        row = torch.cat([row[:, :2], scores.score[:, None], row[:, 3:], own], 1)
    return pack._replace(progress=progress), row
