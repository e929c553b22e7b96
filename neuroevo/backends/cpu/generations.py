"""Whole generations of the GA, without returning to Python.

Each run has a leading thread, which posts a generation's tasks and then ranks its children. A pack
gives each thread runs of its own, and a single run has the other threads as helpers.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import float32, int32
from torch import Tensor

from neuroevo.backends.cpu import breeding, queues, ranking
from neuroevo.backends.cpu.compiling import entry_point, inlined, kernel
from neuroevo.backends.cpu.lanes import WIDTH
from neuroevo.backends.cpu.launching import as_arrays
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.progress import copy, diversity, is_running, record
from neuroevo.backends.cpu.scoring import KernelScorer, Scorer, Scratch, group_size, score_group
from neuroevo.formulas.breeding import LEADERS
from neuroevo.operators.selection import SELECTIONS
from neuroevo.state import Breeding, Progress, Runs, ceil_div, map_tensors

HELPER_WORK = 300_000  # multiply-adds in each generation that are worth one more helper

_share_of_move = inlined(formulas.breeding.share_of_move, float32(int32))


class Setup(NamedTuple):
    """What is fixed during a call. The last two are those in `state`, with arrays for tensors."""

    train: Scorer
    validation: Scorer  # with no tiles, if there is none
    breeder: breeding.Breeder
    selection: int
    group: int  # children per task, an even number
    tasks: int  # per generation and thread
    momentum: Any  # by run, or empty
    counts: Any
    runs: Any


class CentredPopulation(NamedTuple):
    """With momentum, `centre` is that of its leaders a generation ago. Without, it is empty."""

    genomes: Tensor
    losses: Tensor
    centre: Tensor


class Workspace(NamedTuple):
    """The memory in which one run evolves, shared by its threads."""

    team: np.ndarray  # its queues, whose subject is the run and the generation's key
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
    move: np.ndarray  # [genes], with momentum
    sorter: ranking.Sorter


def run(
    train: KernelScorer,
    validation: KernelScorer | None,
    settings: Breeding,
    momentum: Tensor | None,
    runs: Runs,
    state: Any,
    progress: Progress,
    history: Tensor,
) -> None:
    (pack, size, genes), children = state.genomes.shape, settings.operators.children
    centre = state.genomes[:0] if momentum is None else state.centre
    population = CentredPopulation(state.genomes, state.losses, centre)
    each = train.work + genes * breeding.WORK
    threads = queues.threads_for(pack * history.shape[1] * each * children)
    leaders = min(pack, threads)
    members = min(threads // leaders, max(1, each * children // HELPER_WORK))
    tasks = ceil_div(children, members * group_size(each, children))
    setup = Setup(
        train.scorer,
        validation.scorer if validation else train.scorer._replace(tiles=train.scorer.tiles[:0]),
        breeding.breeder_of(settings),
        SELECTIONS.index(settings.operators.selection),
        2 * ceil_div(children, 2 * members * tasks),
        tasks,
        state.losses.new_empty(0) if momentum is None else momentum.flatten(),
        settings.counts,
        runs,
    )
    changed = [map_tensors(Tensor.numpy, part) for part in (population, progress, history)]
    given = queues.new_queue(pack), as_arrays(setup), train.new_scratch(), *changed
    spaces = [_new_workspace(size, children, genes, members) for _ in range(leaders)]

    def work(thread: int) -> None:
        _work(thread, thread // leaders, spaces[thread % leaders], *given)

    queues.share_in_teams(work, [space.team for space in spaces])


def _new_workspace(population: int, children: int, genes: int, members: int) -> Workspace:
    children += children % 2
    shape = population + children, genes + -genes % WIDTH
    return Workspace(
        team=queues.new_teams(1, members)[0],
        genomes=torch.empty(shape, dtype=torch.float32, device="cpu").numpy(),  # on a cache line
        slots=np.empty(population + children, np.uint32),
        child_losses=np.empty(children, np.float32),
        wheel=np.empty(population, np.int64),
        order=np.empty(children, np.uint32),
        keys=np.empty(children, np.uint32),
        merged_slots=np.empty(population, np.uint32),
        merged_losses=np.empty(population, np.float32),
        taken=np.empty(population + children, np.uint8),
        moments=np.empty((2, genes), np.float32),
        move=np.empty(genes, np.float32),
        sorter=ranking.new_sorter(children),
    )


@entry_point
def _work(
    thread: int,
    member: int,
    space: Workspace,
    unclaimed: np.ndarray,
    setup: Setup,
    scratches: Scratch,
    population: Any,
    progress: Any,
    history: np.ndarray,
) -> None:
    """One thread's part: lead `unclaimed` runs through their generations, or help a leader."""
    scratch = Scratch(scratches.sums[thread], scratches.floats[thread])
    while member and not queues.read(space.team[0], queues.CLOSED):
        _take_tasks(setup, space, scratch, member)
    while not member:
        run = queues.claim(unclaimed)
        if run < 0:
            break
        if is_running(progress.tally, setup.runs.limits, run):
            _evolve(setup, space, scratch, population, progress, history[run], run)
    queues.add(space.team[0], queues.CLOSED, 1)


@kernel
def _evolve(
    setup: Setup,
    space: Workspace,
    scratch: Scratch,
    population: Any,
    progress: Any,
    history: np.ndarray,
    run: int,
) -> None:
    genomes, losses = population.genomes[run], population.losses[run]
    children = setup.counts.children[run]
    child_losses = space.child_losses[:children]
    for slot in range(len(space.slots)):
        space.slots[slot] = slot
    for rank in range(len(losses)):
        copy(genomes[rank], space.genomes[rank])

    for row in range(len(history)):
        key = ranking.generation_key(setup.runs.seed[run], progress.tally.generation[run] + 1)
        if setup.selection >= ranking.ROULETTE:
            ranking.fill_wheel(setup.selection, losses, space.wheel)
        if setup.selection == ranking.UNIVERSAL:
            ranking.shuffle(space.sorter, key, children + children % 2, space.keys, space.order)
        if len(setup.momentum):
            _follow_leaders(space, setup.momentum[run], population.centre[run][0])

        posted = queues.post(space.team, setup.tasks, run, key)
        while queues.read(space.team[0], queues.FINISHED) < posted:
            _take_tasks(setup, space, scratch, np.int64(0))

        ranking.sort_losses(space.sorter, child_losses, space.keys, space.order)
        ranking.replace(
            space.slots,
            losses,
            child_losses,
            space.order,
            setup.counts.kept_parents[run],
            setup.counts.kept_children[run],
            space.merged_slots,
            space.merged_losses,
            space.taken,
        )
        _observe(setup, space, scratch, losses, child_losses, progress, history[row], run)
        if not is_running(progress.tally, setup.runs.limits, run):
            break

    for rank in range(len(losses)):
        copy(space.genomes[space.slots[rank]], genomes[rank])


@kernel
def _take_tasks(setup: Setup, space: Workspace, scratch: Scratch, member: int) -> None:
    """Breed and score groups of children, each while it is in cache, until none is waiting."""
    genomes, slots, size = space.genomes, space.slots, len(space.wheel)
    done, task = 0, queues.claim_in_team(space.team, member)
    while task >= 0:
        run, key = space.team[0, queues.SUBJECT], space.team[0, queues.SUBJECT + 1]
        first = task * setup.group
        last = min(first + setup.group, setup.counts.children[run])
        for child in range(first, last, 2):
            keys = ranking.draw(key, child), ranking.draw(key, child + 1)
            mother = genomes[slots[_parent(setup, space, run, child, keys[0])]]
            father = genomes[slots[_parent(setup, space, run, child + 1, keys[1])]]
            twins = genomes[slots[size + child]], genomes[slots[size + child + 1]]
            genes = space.moments.shape[1]
            if len(setup.momentum):
                share = _share_of_move(keys[0])
                _moved(mother, share, space.move, twins[0])
                _moved(father, share, space.move, twins[1])
                mother, father = twins
            breeding.breed_twins(setup.breeder, run, (mother, father), twins, keys, genes)
        born, losses = slots[size + first : size + last], space.child_losses[first:last]
        instance = setup.runs.instance[run]
        score_group(setup.train, instance, instance, genomes, born, losses, scratch)
        done, task = done + 1, queues.claim_in_team(space.team, member)
    if done:
        queues.add(space.team[0], queues.FINISHED, done)


@kernel
def _follow_leaders(space: Workspace, momentum: float, centre: np.ndarray) -> None:
    """Bring `centre` up to date, and keep its move."""
    move, leaders = space.move, max(1, len(space.wheel) // LEADERS)
    copy(space.genomes[space.slots[0]], move)
    for rank in range(1, leaders):
        _moved(space.genomes[space.slots[rank]], np.float32(1), move, move)
    for gene in range(len(move)):
        now = move[gene] / np.float32(leaders)
        move[gene], centre[gene] = momentum * (now - centre[gene]), now


@kernel
def _moved(genome: np.ndarray, share: float, move: np.ndarray, result: np.ndarray) -> None:
    for gene in range(len(move)):
        result[gene] = genome[gene] + share * move[gene]


@kernel
def _parent(setup: Setup, space: Workspace, run: int, index: int, key: int) -> int:
    counts, wheel = setup.counts, space.wheel
    if setup.selection < ranking.ROULETTE:
        return ranking.tournament_winner(key, counts.tournament[run], counts.breeders[run])
    if setup.selection == ranking.UNIVERSAL:
        parents = counts.children[run] + counts.children[run] % 2
        first_key = ranking.draw(space.team[0, queues.SUBJECT + 1], 0)
        ticket = ranking.even_ticket(first_key, space.order[index], parents, wheel[-1])
    else:
        ticket = ranking.ticket(key, wheel[-1])
    return ranking.ticket_holder(wheel, ticket)


@kernel
def _observe(
    setup: Setup,
    space: Workspace,
    scratch: Scratch,
    losses: np.ndarray,
    child_losses: np.ndarray,
    progress: Any,
    row: np.ndarray,
    run: int,
) -> None:
    ranked = space.slots[: len(losses)]
    row[0], row[2], row[3] = losses[0], losses[0], diversity(space.genomes, ranked, space.moments)
    if len(setup.validation.tiles):
        instance = setup.runs.instance[run]
        score_group(
            setup.validation, instance, instance, space.genomes, ranked[:1], row[2:], scratch
        )
    if record(losses, child_losses, len(child_losses), progress.tally, row, run):
        copy(space.genomes[ranked[0]], progress.champion[run])
