"""The fused backend on the CPU: vectorised, threaded Numba kernels, in float32."""

from functools import cached_property, partial
from math import gcd

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu import crew
from neuroevo.backends.cpu.batches import BATCH, breed_all, compiled_noise, fill_noise, score_all
from neuroevo.backends.cpu.breeding import compiled_breeder
from neuroevo.backends.cpu.generations import Desk, Plan, new_nursery, work
from neuroevo.backends.cpu.gradients import compiled_update
from neuroevo.backends.cpu.learning import Course, make_course, new_benches, teach_all
from neuroevo.backends.cpu.scoring import aligned_empty, make_scorer, scratch_size
from neuroevo.settings import SELECTIONS
from neuroevo.state import (
    Descent,
    Headcounts,
    Learners,
    Operators,
    Population,
    Progress,
    Rates,
    Runs,
    Task,
    map_tensors,
)

# In multiply-adds, of which a core does about 50,000 per microsecond.
TASK_WORK = 150_000  # is worth claiming as one task
CREW_WORK = 300_000  # of each generation is worth one more thread in its crew
THREAD_WORK = 15_000_000  # is worth starting a thread
TEAM_WORK = 1_000_000  # is worth calling on one of torch's threads
BREEDING_WORK = 64  # per gene, as if it were that many more rows
LARGEST_GROUP = 64
LEARNING_GENES = 1 << 15  # of a group of learners, whose moments and gradients then stay in cache


class FusedCpu:
    """Uses as many threads as `torch.get_num_threads()`; the results do not depend on that."""

    name = "fused"

    def __init__(self, task: Task) -> None:
        self.task = task
        self._train = make_scorer(task.topology, task.loss, task.train)
        self._validation = make_scorer(task.topology, task.loss, task.validation)

    def score(self, genomes: Tensor, dataset: Tensor, *, validation: bool = False) -> Tensor:
        scorer = self._validation if validation else self._train
        runs, individuals, genes = genomes.shape
        each = genes * scorer.tiles.shape[1] * scorer.tiles.shape[3]
        slots = np.arange(_group(each, individuals), dtype=np.uint32)
        losses = torch.empty(runs, individuals, dtype=torch.float32)
        arrays = (genomes.detach().contiguous().numpy(), dataset.numpy(), slots, losses.numpy())
        threads = _threads(runs * individuals * each // TEAM_WORK)
        tasks = runs * -(-individuals // len(slots))
        score_all(threads, tasks, scorer, *arrays, *self._desk(threads))
        return losses

    @staticmethod
    def breed(
        genomes: Tensor, parents: Tensor, keys: Tensor, operators: Operators, rates: Rates
    ) -> Tensor:
        children = genomes.new_empty(*parents.shape, genomes.shape[2])
        breeder = compiled_breeder(operators.crossover, operators.mutation).address
        given = (genomes, parents, keys, torch.stack(rates, 1), children)
        breed_all(*_batches(children), breeder, *(each.contiguous().numpy() for each in given))
        return children

    @staticmethod
    def noise(seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
        noise = torch.empty(len(seed), count, genes, dtype=torch.float32)
        arrays = (seed.numpy(), generation.numpy(), noise.numpy())
        fill_noise(*_batches(noise), compiled_noise(law).address, *arrays)
        return noise

    def descend(
        self, learners: Learners, descent: Descent, key: Tensor, dataset: Tensor
    ) -> Learners:
        learners = map_tensors(
            partial(torch.clone, memory_format=torch.contiguous_format), learners
        )
        runs, individuals, genes = learners.genomes.shape
        rows = descent.steps * min(descent.rows, self.task.train.inputs.shape[2])
        threads = _threads(3 * runs * individuals * genes * rows // TEAM_WORK)
        groups, even = -(-individuals * genes // LEARNING_GENES), threads // gcd(runs, threads)
        group = -(-individuals // (groups + -groups % even))  # as many groups for each thread
        given = (learners, descent._replace(optimizer=None), key, dataset)  # type: ignore[arg-type]
        teach_all(
            threads,
            runs * -(-individuals // group),
            self._course,
            compiled_update(descent.optimizer).address,
            *(map_tensors(Tensor.numpy, each) for each in given),
            new_benches(self.task.topology, threads, group),
        )
        return learners

    def run_generations(
        self,
        operators: Operators,
        counts: Headcounts,
        rates: Rates,
        runs: Runs,
        population: Population,
        progress: Progress,
        history: Tensor,
    ) -> None:
        """Crews take runs one after another. A pack has many small crews, one run has one."""
        pack, size, genes = population.genomes.shape
        each = genes * (self.task.train.inputs.shape[2] + BREEDING_WORK)
        per_generation = each * operators.children
        threads = _threads(pack * history.shape[1] * per_generation // THREAD_WORK)
        crews = min(pack, threads)
        members = min(threads // crews, max(1, per_generation // CREW_WORK))
        tasks = -(-operators.children // (members * _group(each, operators.children)))
        group = 2 * -(-operators.children // (2 * members * tasks))
        plan = Plan(
            self._train,
            self._validation,
            compiled_breeder(operators.crossover, operators.mutation).address,
            SELECTIONS.index(operators.selection),
            group,
            tasks,
            map_tensors(Tensor.numpy, counts),
            torch.stack(rates, 1).numpy(),
            runs.seed.numpy(),
            runs.dataset.numpy(),
        )
        state = [map_tensors(Tensor.numpy, each) for each in (population, progress, runs.limits)]
        queue = crew.new_board(pack)
        nurseries = [new_nursery(size, operators.children, genes, members) for _ in range(crews)]
        calls = [
            partial(work, member, queue, plan, nursery, self._desk(), *state, history.numpy())
            for nursery in nurseries
            for member in range(members)
        ]
        crew.together(calls, [nursery.boards[0] for nursery in nurseries])

    @cached_property
    def _course(self) -> Course:
        return make_course(self.task)

    def _desk(self, *seats: int) -> Desk:
        scratch = aligned_empty(*seats, scratch_size(self.task.topology))
        return Desk(np.empty((*seats, LARGEST_GROUP)), scratch)


def _threads(worthwhile: int) -> int:
    return max(1, min(torch.get_num_threads(), worthwhile))


def _batches(genomes: Tensor) -> tuple[int, int]:
    """The threads and the tasks that make new `genomes`."""
    threads = _threads(genomes.numel() * BREEDING_WORK // TEAM_WORK)
    return threads, -(-genomes.shape[0] * genomes.shape[1] // BATCH)


def _group(work_each: int, count: int) -> int:
    """How many genomes make a task: enough to repay the claim, and to share rows in cache."""
    shared = min(8, count // (8 * torch.get_num_threads()))
    return 2 * max(1, min(LARGEST_GROUP, max(shared, TASK_WORK // work_each)) // 2)
