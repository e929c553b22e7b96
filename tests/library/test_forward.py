import doctest

import numpy as np
import pytest
import torch

from neuroevo import (
    CMAES,
    Hybrid,
    Model,
    Network,
    Settings,
    Stop,
    TorchModule,
    UserError,
    forward,
    minimize,
    ops,
    train,
)
from neuroevo.networks import population
from tests.reference import reference_network

GENERATOR = torch.Generator().manual_seed(0)
X = np.linspace(-2, 2, 40)


def elu(x):
    return ops.where(x > 0, x, ops.exp(x) - 1)


def test_the_docstrings_examples():
    assert doctest.testmod(population) == (*doctest.testmod(ops)[:1], 2)


@pytest.mark.parametrize("shape", [(6, 3), (4, 6, 3), (4, 1, 3)])
def test_each_genome_gives_its_own_networks_outputs(shape):
    network = Network(hidden=[5, 4], output="sigmoid").build(3, 2)
    genomes = torch.randn(4, network.genes, generator=GENERATOR, dtype=torch.float64)
    inputs = torch.randn(shape, generator=GENERATOR, dtype=torch.float64)
    each = zip(genomes, inputs.expand(4, -1, -1), strict=True)
    expected = torch.stack([reference_network(network, genome)(rows) for genome, rows in each])
    torch.testing.assert_close(forward(network, genomes, inputs.numpy()), expected)


@pytest.mark.parametrize("kind", [Network(hidden=[]), TorchModule(torch.nn.Linear)])
def test_a_search_on_the_forward_pass_ends_in_a_model(kind):
    network, inputs = kind.build(1, 1), torch.linspace(-1, 1, 9)[:, None]

    def fitness(genomes):
        return ((forward(network, genomes, inputs).cpu() - (2 * inputs + 1)) ** 2).mean((1, 2))

    found = minimize(fitness, network.genes, Settings(algorithm=CMAES(), stop=Stop(target=1e-9)))
    assert Model.from_genome(network, found.genome).predict([3]) == pytest.approx([7], abs=1e-3)


def test_mistaken_shapes_are_named():
    network = Network(hidden=[]).build(2, 1)
    for attempt, message in (
        (lambda: forward(network, torch.ones(4, 5), torch.ones(1, 2)), r"\[count, 3\]"),
        (lambda: forward(network, torch.ones(4, 3), torch.ones(5, 1, 2)), r"\[4, rows, 2\]"),
        (lambda: forward(Network(), torch.ones(4, 3), torch.ones(1, 2)), "build"),
        (lambda: Model.from_genome(network, [1, 2]), "2 genes"),
    ):
        with pytest.raises(UserError, match=message):
            attempt()


def test_an_activation_of_ones_own_is_one_function(place, tmp_path):
    settings = Settings(
        network=Network(hidden=[8], activation=elu),
        algorithm=Hybrid(),
        stop=Stop(generations=50),
        **place,
    )
    result = train(X, X**2, settings)
    assert result.loss < 0.05
    result.model.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")  # from its operations alone
    (first, bias), (second, last) = model.layers()
    hidden = torch.nn.functional.elu(torch.tensor((X[:, None] / X.std()) @ first.T + bias)).numpy()
    np.testing.assert_allclose(
        model.predict(X), (hidden @ second[0] + last) * (X**2).std() + (X**2).mean()
    )
    np.testing.assert_allclose(
        model.to_torch()(torch.tensor(X[:, None])).detach(), model.outputs(X)
    )


@pytest.mark.parametrize("function", [lambda x: x if x > 0 else -x, lambda x: max(x, 0)])
def test_a_branch_is_refused_with_its_line(function):
    with pytest.raises(UserError, match=r"test_forward.py, line \d+: .*lambda x(.|\n)*ops.where"):
        Network(activation=function)
