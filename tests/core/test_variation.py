from collections import Counter
from itertools import combinations

import pytest
import torch
from scipy import stats

from neuroevo import GA, Search, Settings
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.operators.selection import individual_keys
from neuroevo.operators.variation import breed
from tests.reference import packed_ga

UNLIKELY = 1e-4
SEED = torch.tensor([5], dtype=torch.int32)


def children(first, second, genes=6, count=6000, **options):
    """Children of one parent whose genes are all `first` and one whose genes are all `second`."""
    ga = GA(**{"crossover_rate": 0, "mutation_rate": 0} | options)
    algorithm = packed_ga(ga)
    genomes = torch.tensor([[[first] * genes, [second] * genes]], dtype=torch.float32)
    keys, parents = individual_keys(SEED, SEED, count), torch.arange(count)[None] % 2
    return breed(genomes, parents, keys, algorithm.breeding)[0]


def assert_equally_often(genomes, expected):
    counts = Counter(tuple(genome) for genome in genomes.int().tolist())
    assert set(counts) == set(expected)
    assert stats.chisquare(list(counts.values())).pvalue > UNLIKELY


def test_two_point_swaps_between_any_two_distinct_inner_cuts():
    expected = [
        tuple(int(alpha < gene <= sigma) for gene in range(1, 7))
        for alpha, sigma in combinations(range(1, 6), 2)
    ]
    assert_equally_often(children(0, 1, crossover="two_point", crossover_rate=1)[::2], expected)


def test_one_point_swaps_a_tail():
    expected = [(0,) * cut + (1,) * (6 - cut) for cut in range(1, 6)]
    assert_equally_often(children(0, 1, crossover="one_point", crossover_rate=1)[::2], expected)


def test_uniform_swaps_any_genes():
    expected = [tuple(map(int, f"{mask:06b}")) for mask in range(64)]
    assert_equally_often(children(0, 1, crossover="uniform", crossover_rate=1)[::2], expected)


def test_blend_is_uniform_past_both_parents():
    genes = children(0, 1, crossover="blend", crossover_rate=1, crossover_spread=0.5)[::2]
    assert stats.kstest(genes.flatten(), stats.uniform(-0.5, 2).cdf).pvalue > UNLIKELY


def test_simulated_binary_has_debs_spread():
    beta = children(1, -1, crossover="simulated_binary", crossover_rate=1)[::2].flatten().double()
    chance = torch.where(beta <= 1, beta**3 / 2, 1 - beta**-3 / 2)
    assert stats.kstest(chance, "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize("crossover", CROSSOVERS)
def test_siblings_mirror_each_other_and_the_rest_are_copies(crossover):
    genomes = children(0, 1, genes=20, crossover=crossover, crossover_rate=0.3)
    torch.testing.assert_close(genomes[::2] + genomes[1::2], torch.ones(3000, 20))
    copies = int((genomes[::2] == 0).all(1).sum())
    assert stats.binomtest(copies, 3000, 0.7).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({"mutation": "gaussian", "mutation_step": 0.3}, stats.norm(2, 0.3)),
        ({"mutation": "creep", "mutation_step": 0.25, "start_range": (0, 4)}, stats.uniform(1, 2)),
        ({"mutation": "reset", "start_range": (3, 7)}, stats.uniform(3, 4)),
    ],
)
def test_mutations_follow_their_laws(options, law):
    genes = children(2, 2, mutation_rate=0.2, **options).flatten()
    mutated = genes[genes != 2]
    assert stats.binomtest(len(mutated), len(genes), 0.2).pvalue > UNLIKELY
    assert stats.kstest(mutated, law.cdf).pvalue > UNLIKELY


def test_proportional_steps_by_the_mutation_rate_unless_told():
    assert children(2, 2, mutation="proportional", mutation_rate=0.25).unique().tolist() == [
        1.5,
        2,
        2.5,
    ]
    told = children(2, 2, mutation="proportional", mutation_rate=1, mutation_step=0.5)
    assert told.unique().tolist() == [1, 3]


def test_multiscale_gives_each_child_a_log_uniform_size():
    genomes = children(0, 0, genes=1000, count=500, mutation="multiscale", mutation_rate=1)
    sizes = genomes.abs().amax(1)
    assert stats.kstest(sizes, stats.loguniform(0.01, 1).cdf).pvalue > UNLIKELY


def test_generation_zero_is_uniform_in_the_starting_range():
    genes = Search(50, Settings(algorithm=GA(start_range=(-2, 6)), device="cpu")).ask().flatten()
    assert stats.kstest(genes, stats.uniform(-2, 8).cdf).pvalue > UNLIKELY
