import numpy as np
import pytest
import torch
from scipy import stats

from neuroevo.formulas.draws import CROSS, MUTATE
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.selection import individual_keys

UNLIKELY = 1e-4


def int32(*values):
    return torch.tensor(values).to(torch.int32)


def draws(seed=0, generation=1, purpose=MUTATE, individuals=1024, genes=256):
    keys = individual_keys(int32(seed), int32(generation), individuals)
    return formulas.draws.draw(keys[0, :, None], purpose + torch.arange(genes))


def lowbias32(x):
    x = (x ^ x >> 16) * 0x7FEB352D % 2**32
    x = (x ^ x >> 15) * 0x846CA68B % 2**32
    return x ^ x >> 16


def test_mix_is_the_published_hash():
    values = [0, 1, 2**31 - 1, 2**31, 2**32 - 1, 123456789]
    mixed = formulas.draws.mix(int32(*values)).long() % 2**32
    assert mixed.tolist() == [lowbias32(value) for value in values]


def test_every_bit_is_fair():
    bits = draws().flatten()
    for bit in range(32):
        assert stats.binomtest(int((bits >> bit & 1).sum()), len(bits)).pvalue > UNLIKELY


@pytest.mark.parametrize(
    "neighbours",
    [
        lambda: draws().roll(1, 0),
        lambda: draws().roll(1, 1),
        lambda: draws(seed=1),
        lambda: draws(generation=2),
        lambda: draws(seed=1, generation=0),
        lambda: draws(purpose=CROSS),
    ],
    ids=["individual", "gene", "seed", "generation", "exchanged", "purpose"],
)
def test_neighbouring_draws_are_independent(neighbours):
    cells = formulas.draws.below(draws(), 32) * 32 + formulas.draws.below(neighbours(), 32)
    assert stats.chisquare(cells.flatten().bincount(minlength=1024)).pvalue > UNLIKELY


def test_unit_is_uniform_and_never_reaches_its_ends():
    assert stats.kstest(formulas.draws.unit(draws()).flatten(), "uniform").pvalue > UNLIKELY
    ends = formulas.draws.unit(int32(0, -1, 2**31 - 1, -(2**31)))
    assert ((ends > 0) & (ends < 1)).all()


def test_a_mutating_gene_gets_a_fresh_uniform_number():
    keys = individual_keys(int32(0), int32(1), 4096)[0, :, None]
    mutates, chance = formulas.mutations.mutation_chance(
        keys, torch.arange(512), torch.tensor(0.01)
    )
    assert stats.binomtest(int(mutates.sum()), mutates.numel(), 0.01).pvalue > UNLIKELY
    assert stats.kstest(chance[mutates], "uniform").pvalue > UNLIKELY


def test_normal_is_the_normal_quantile():
    chance = torch.cat([torch.logspace(-9, -1, 200), torch.linspace(0.1, 1 - 2**-24, 500)])
    np.testing.assert_allclose(
        formulas.draws.normal(chance), stats.norm.ppf(chance.double()), atol=2e-6
    )


def test_integers_past_float32_precision_are_all_reached():
    count = 2**26 + 3
    picked = formulas.draws.below(draws(), count).flatten()
    assert 0 <= picked.min() < picked.max() < count
    assert stats.chisquare((picked % 8).bincount()).pvalue > UNLIKELY
