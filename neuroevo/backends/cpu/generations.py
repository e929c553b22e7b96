"""Whole generations of the GA, without returning to Python. They mirror `engine.step`."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32, int64

from neuroevo.backends.cpu import crew, ranking
from neuroevo.backends.cpu.compiling import call, entry_point, kernel, traced
from neuroevo.backends.cpu.lanes import WIDTH
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.scoring import Scorer, aligned_empty, score_group
from neuroevo.formulas.ranking import RUNNING
from neuroevo.state import DIVERSITY_SAMPLE

generation_key = traced(formulas.generation_key, int32(int32, int32))
stop_reason = traced(
    formulas.stop_reason, int64(int64, int64, float32, float32, int64, int64, float32, float32)
)


class Plan(NamedTuple):
    """What is fixed during a call. `counts` is `Headcounts` with arrays for tensors."""

    train: Scorer
    validation: Scorer
    breeder: int  # an address
    selection: int
    group: int  # children per task, an even number
    tasks: int  # per generation and member of a crew
    counts: Any
    rates: np.ndarray  # [runs, fields of Rates]
    seed: np.ndarray
    dataset: np.ndarray


class Nursery(NamedTuple):
    """The memory in which one run evolves, shared by its crew."""

    boards: np.ndarray  # one per member, who takes its tasks first and then helps the others
    current: np.ndarray  # the run, and the generation's key
    genomes: np.ndarray  # [population + children, genes padded to whole cache lines]
    slots: np.ndarray  # rows of `genomes`: the population by rank, then the children by birth
    child_losses: np.ndarray
    wheel: np.ndarray
    order: np.ndarray
    keys: np.ndarray
    merged_slots: np.ndarray
    merged_losses: np.ndarray
    taken: np.ndarray
    moments: np.ndarray  # [2, genes]
    sorter: ranking.Sorter


class Desk(NamedTuple):
    """One thread's own memory."""

    sums: np.ndarray
    scratch: np.ndarray


def new_nursery(population: int, children: int, genes: int, members: int) -> Nursery:
    children += children % 2
    return Nursery(
        boards=np.stack([crew.new_board()] * members),
        current=np.zeros(2, np.int32),
        genomes=aligned_empty(population + children, genes + -genes % WIDTH),
        slots=np.empty(population + children, np.uint32),
        child_losses=np.empty(children, np.float32),
        wheel=np.empty(population, np.int64),
        order=np.empty(children, np.uint32),
        keys=np.empty(children, np.uint32),
        merged_slots=np.empty(population, np.uint32),
        merged_losses=np.empty(population, np.float32),
        taken=np.empty(population + children, np.uint8),
        moments=np.empty((2, genes), np.float32),
        sorter=ranking.new_sorter(children),
    )


@entry_point
def work(
    member: int,
    queue: np.ndarray,
    plan: Plan,
    nursery: Nursery,
    desk: Desk,
    population: Any,
    progress: Any,
    limits: Any,
    history: np.ndarray,
) -> None:
    """One thread's part: lead runs from `queue` through their generations, or help a leader."""
    board, leads = nursery.boards[0], member == 0
    while not leads and not crew.read(board, crew.CLOSED):
        _take_tasks(plan, nursery, desk, member)
    while leads:
        run = crew.claim(queue)
        if run < 0:
            break
        if _is_running(progress, limits, run):
            _evolve(plan, nursery, desk, population, progress, limits, history[run], run)
    crew.add(board, crew.CLOSED, 1)


@kernel
def _evolve(
    plan: Plan,
    nursery: Nursery,
    desk: Desk,
    population: Any,
    progress: Any,
    limits: Any,
    history: np.ndarray,
    run: int,
) -> None:
    genomes, losses = population.genomes[run], population.losses[run]
    children = plan.counts.children[run]
    child_losses = nursery.child_losses[:children]
    for slot in range(len(nursery.slots)):
        nursery.slots[slot] = slot
    for rank in range(len(losses)):
        _copy(genomes[rank], nursery.genomes[rank])

    for row in range(len(history)):
        key = generation_key(plan.seed[run], progress.generation[run] + 1)
        nursery.current[0], nursery.current[1] = run, key
        if plan.selection >= ranking.ROULETTE:
            ranking.fill_wheel(plan.selection, losses, nursery.wheel)
        if plan.selection == ranking.UNIVERSAL:
            parents = children + children % 2
            ranking.shuffle(nursery.sorter, key, parents, nursery.keys, nursery.order)

        posted = 0
        for board in nursery.boards:
            posted += crew.add(board, crew.POSTED, plan.tasks) + plan.tasks
        while crew.read(nursery.boards[0], crew.FINISHED) < posted:
            _take_tasks(plan, nursery, desk, np.int64(0))

        ranking.sort_losses(nursery.sorter, child_losses, nursery.keys, nursery.order)
        ranking.replace(
            nursery.slots,
            losses,
            child_losses,
            nursery.order,
            plan.counts.kept_parents[run],
            plan.counts.kept_children[run],
            nursery.merged_slots,
            nursery.merged_losses,
            nursery.taken,
        )
        _observe(plan, nursery, desk, losses, child_losses, progress, history[row], run)
        if not _is_running(progress, limits, run):
            break

    for rank in range(len(losses)):
        _copy(nursery.genomes[nursery.slots[rank]], genomes[rank])


@kernel
def _take_tasks(plan: Plan, nursery: Nursery, desk: Desk, member: int) -> None:
    """Breed and score groups of children, each while it is in cache, until none is waiting."""
    genomes, slots, size = nursery.genomes, nursery.slots, len(nursery.wheel)
    done = emptied = 0
    while emptied < len(nursery.boards):
        owner = (member + emptied) % len(nursery.boards)
        task = crew.claim(nursery.boards[owner])
        if task < 0:
            emptied += 1
            continue
        run, key = nursery.current[0], nursery.current[1]
        first = (owner * plan.tasks + task % plan.tasks) * plan.group
        last = min(first + plan.group, plan.counts.children[run])
        rates, genes = plan.rates[run], nursery.moments.shape[1]
        for child in range(first, last, 2):
            keys = ranking.draw(key, child), ranking.draw(key, child + 1)
            mother = genomes[slots[_parent(plan, nursery, run, child, keys[0])]]
            father = genomes[slots[_parent(plan, nursery, run, child + 1, keys[1])]]
            twins = genomes[slots[size + child]], genomes[slots[size + child + 1]]
            call(plan.breeder, mother, father, twins[0], twins[1], keys[0], keys[1], genes, rates)
        born, losses = slots[size + first : size + last], nursery.child_losses[first:last]
        score_group(plan.train, plan.dataset[run], genomes, born, losses, desk.sums, desk.scratch)
        done += 1
    if done:
        crew.add(nursery.boards[0], crew.FINISHED, done)


@kernel
def _parent(plan: Plan, nursery: Nursery, run: int, index: int, key: int) -> int:
    counts, wheel = plan.counts, nursery.wheel
    if plan.selection < ranking.ROULETTE:
        return ranking.tournament_winner(key, counts.tournament[run], counts.breeders[run])
    if plan.selection == ranking.UNIVERSAL:
        parents = counts.children[run] + counts.children[run] % 2
        first_key = ranking.draw(nursery.current[1], 0)
        ticket = ranking.even_ticket(first_key, nursery.order[index], parents, wheel[-1])
    else:
        ticket = ranking.ticket(key, wheel[-1])
    return ranking.ticket_holder(wheel, ticket)


@kernel
def _observe(
    plan: Plan,
    nursery: Nursery,
    desk: Desk,
    losses: np.ndarray,
    child_losses: np.ndarray,
    progress: Any,
    row: np.ndarray,
    run: int,
) -> None:
    total, finite, overflows = 0.0, 0, 0
    while finite < len(losses) and losses[finite] < np.inf:
        total += losses[finite]
        finite += 1
    for child in range(len(child_losses)):
        overflows += child_losses[child] == np.inf
    row[0], row[1], row[2] = losses[0], total / finite, losses[0]
    row[3] = _diversity(nursery, len(losses))
    if plan.validation.tiles.shape[1]:
        leader, dataset = nursery.slots[:1], plan.dataset[run]
        score_group(
            plan.validation, dataset, nursery.genomes, leader, row[2:], desk.sums, desk.scratch
        )

    progress.generation[run] += 1
    progress.evaluations[run] += len(child_losses)
    progress.overflows[run] += overflows
    progress.loss[run], progress.diversity[run] = row[0], row[3]
    if finite and row[2] < progress.champion_score[run]:
        _copy(nursery.genomes[nursery.slots[0]], progress.champion[run])
        progress.champion_loss[run], progress.champion_score[run] = row[0], row[2]
        progress.champion_generation[run] = progress.generation[run]


@kernel
def _diversity(nursery: Nursery, size: int) -> float:
    sample = range(0, size, -(-size // DIVERSITY_SAMPLE))
    means, squares = nursery.moments[0], nursery.moments[1]
    genes, share = len(means), np.float32(1 / len(sample))
    for gene in range(genes):
        means[gene] = squares[gene] = 0
    for rank in sample:
        genome = nursery.genomes[nursery.slots[rank]]
        for gene in range(genes):
            means[gene] += genome[gene]
    for rank in sample:
        genome = nursery.genomes[nursery.slots[rank]]
        for gene in range(genes):
            deviation = genome[gene] - means[gene] * share
            squares[gene] += deviation * deviation
    total = 0.0
    for gene in range(genes):
        total += squares[gene]
    return np.sqrt(total * share / genes)


@kernel
def _is_running(progress: Any, limits: Any, run: int) -> bool:
    generation = progress.generation[run]
    reason = stop_reason(
        generation,
        generation - progress.champion_generation[run],
        progress.loss[run],
        progress.diversity[run],
        limits.generations[run],
        limits.patience[run],
        limits.target[run],
        limits.diversity[run],
    )
    return reason == RUNNING


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for gene in range(min(len(source), len(target))):
        target[gene] = source[gene]
