import numpy as np
import pytest
import torch

from neuroevo import CMAES, GA, Hybrid, Settings, Stop, UserError, formula, minimize, ops
from neuroevo.backends import choose_backend
from neuroevo.backends.cpu.pieces import PIECE
from neuroevo.tasks.formulas import function_instance


@formula
def rastrigin(x, ripple=10):
    return sum(g * g + ripple - ripple * ops.cos(6.2832 * g) for g in x)


@formula
def stepped(x, ripple):
    return (
        ops.take([3, ripple, 7], x[0]) + ops.take(x, x[1]) + (x[2] // 7) + round(x[2]) + (x[0] > 0)
    )


def assert_agrees(place):
    x = torch.randn(2, 37, 3, generator=torch.Generator().manual_seed(0)) * 2
    x[:, :3, 2] = torch.tensor([21, 2.5, -3.5])
    a, b, c = x.double().numpy().transpose(2, 0, 1)
    ripple, chosen = np.array([[10], [0.5]]), np.choose(b.clip(0, 2).astype(int), [a, b, c])
    expected = {
        rastrigin: sum(g * g + ripple * (1 - np.cos(6.2832 * g)) for g in (a, b, c)),
        stepped: np.select([a < 1, a < 2], [3, ripple], 7) + chosen + c // 7 + c.round() + (a > 0),
    }
    for function, losses in expected.items():
        pack = [function_instance(function, 3, options={"ripple": each}) for each in (10, 0.5)]
        assert pack[0].shape(None) == pack[1].shape(None)
        task = pack[0].task(pack, Settings(), torch.device(place["device"]))
        backend, index = choose_backend(place["backend"], task), torch.arange(2, device=task.device)
        assert backend.name == place["backend"]
        assert backend.score(x.to(task.device), index, index.int()).cpu() == pytest.approx(
            losses, abs=2e-4
        )
        assert function(tuple(x[0, 5].tolist()), 10) == pytest.approx(losses[0, 5], abs=1e-9)


def test_each_backend_computes_the_formula(place):
    assert_agrees(place)


def test_a_sine_or_cosine_is_never_beyond_one():
    extreme = formula(lambda x: ops.maximum(abs(ops.sin(x[0])), abs(ops.cos(x[0]))))
    near_peaks = torch.arange(-8, 8)[:, None] * np.pi / 2 + torch.linspace(-1e-3, 1e-3, 501)
    x = torch.cat([near_peaks.flatten(), torch.logspace(4, 38, 100)]).view(1, -1, 1)
    instance, zero = function_instance(extreme, 1), torch.zeros(1, dtype=torch.int64)
    task = instance.task([instance], Settings(), torch.device("cpu"))
    assert choose_backend("fused", task).score(x, zero, zero.int()).max() == 1


def test_a_formula_that_is_compiled_in_pieces_carries_every_kind_of_value():
    def long(x, scale=3.0):
        signs, factor = [gene > 0 for gene in x], ops.take([1, scale], x[0] > 0)
        squares = [gene * gene for gene in x]
        return sum(ops.where(s, factor * q, -q) for s, q in zip(signs, squares[::-1], strict=True))

    x = torch.randn(1, 37, 150, generator=torch.Generator().manual_seed(0))
    instance, zero = function_instance(formula(long), 150), torch.zeros(1, dtype=torch.int64)
    task = instance.task([instance], Settings(), torch.device("cpu"))
    assert len(task.program.steps) > 3 * PIECE
    weights = torch.where(x > 0, torch.where(x[..., :1] > 0, 3, 1), -1)
    expected = (weights * x.double().flip(2) ** 2).sum(2).numpy()
    losses = choose_backend("fused", task).score(x, zero, zero.int())
    assert losses.numpy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("algorithm", [GA(), CMAES(), Hybrid()], ids=lambda each: each.name)
def test_a_formula_is_minimised(algorithm, place):
    bowl = formula(lambda x: (x[0] - 0.3) ** 2 + (x[1] + 0.6) ** 2)
    result = minimize(bowl, 2, Settings(algorithm=algorithm, stop=Stop(generations=100), **place))
    assert result.genome == pytest.approx([0.3, -0.6], abs=0.01)


def test_a_noisy_formula_runs_on_tensors():
    noisy = formula(lambda x, draws: 1 + x[0] ** 2 + 0.1 * draws.normal())
    result = minimize(noisy, 1, Settings(algorithm=CMAES(), stop=Stop(generations=30)), noisy=True)
    assert result.loss == pytest.approx(1, abs=0.06)


def test_a_branch_is_refused():
    with pytest.raises(UserError, match=r"(?s)line \d+.*ops.where"):
        minimize(formula(lambda x: x[0] if x[0] > 0 else -x[0]), 1)
