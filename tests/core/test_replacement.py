import math

import pytest
import torch

from neuroevo import GA
from neuroevo.operators.replacement import ascending
from neuroevo.state import Population
from tests.reference import packed_ga


@pytest.mark.parametrize(
    ("options", "children", "survivors"),
    [
        ({"replacement": "children"}, [9, 2, 4], [11, 12, 10]),
        ({"replacement": "children", "children": 4}, [9, 2, 4, 0], [13, 11, 12]),
        ({"replacement": "plus"}, [9, 2, 4], [0, 11, 1]),
        ({"replacement": "plus", "children": 1}, [3], [0, 1, 10]),
        ({"elites": 1}, [9, 7, 0], [0, 11, 10]),  # the third is not one of this run's children
        ({"elites": 2, "children": 3}, [9, 7, 8], [0, 1, 11]),
        ({"elites": 1}, [math.inf, math.inf], [0, 10, 11]),
    ],
)
def test_survivors(options, children, survivors):
    """Parents 0, 1 and 2 have losses 1, 3 and 5. Children are numbered from 10."""
    algorithm = packed_ga(GA(population=3, **options))
    parents = Population(torch.arange(3.0).view(1, 3, 1), torch.tensor([[1.0, 3, 5]]))
    genomes = 10 + torch.arange(len(children)).float().view(1, -1, 1)
    after = algorithm.tell(parents, genomes, torch.tensor([children]).float(), None)
    losses = dict(enumerate([1, 3, 5])) | dict(enumerate(children, start=10))
    assert after.genomes.flatten().tolist() == survivors
    assert after.losses.flatten().tolist() == [losses[name] for name in survivors]


def test_many_losses_sort_as_torch_sorts_them():
    odd = torch.tensor([0.0, -0.0, torch.inf, torch.nan, -torch.nan, -2.5, -1e-40, 1e-40, 3, -3e38])
    losses = odd[torch.randint(len(odd), (3, 700), generator=torch.Generator().manual_seed(0))]
    assert ascending(losses)[1].tolist() == losses.argsort(dim=1, stable=True).tolist()
