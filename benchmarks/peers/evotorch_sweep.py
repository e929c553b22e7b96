"""The sweep that people write today: a stock Hydra application around EvoTorch."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import hydra
import numpy as np
import torch
from evotorch import Problem
from evotorch.algorithms import GeneticAlgorithm
from evotorch.operators import OnePointCrossOver
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from torch.utils.tensorboard import SummaryWriter

LAGS, HIDDEN = 12, 9


@dataclass
class Config:
    file: str = "???"
    column: str = "N02BE"
    seed: int = 0
    mutation_rate: float = 0.1
    population: int = 128
    generations: int = 100


ConfigStore.instance().store("config", Config)


@cache
def windows(file: str, column: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Training and validation windows, as `[lags + 1, rows]`."""
    values = np.genfromtxt(file, delimiter=",", names=True)[column]
    rows = torch.tensor(values, dtype=torch.float32).unfold(0, LAGS + 1, 1)
    train, validation = (
        rows[: int(0.7 * len(rows))],
        rows[int(0.7 * len(rows)) : int(0.85 * len(rows))],
    )
    return tuple(
        ((part - train.mean()) / train.std()).T.contiguous() for part in (train, validation)
    )


def losses(genomes: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    sizes = [HIDDEN * LAGS, HIDDEN, HIDDEN, 1]
    first, first_bias, second, second_bias = genomes.as_subclass(torch.Tensor).split(sizes, 1)
    weights, inputs = first.reshape(-1, HIDDEN, LAGS), rows[:-1].expand(len(genomes), -1, -1)
    hidden = torch.baddbmm(first_bias[..., None], weights.contiguous(), inputs).sigmoid_()
    outputs = torch.baddbmm(second_bias[..., None], second[:, None].contiguous(), hidden)
    return outputs.sub_(rows[-1]).square_().mean((1, 2))


@hydra.main(config_name="config", version_base="1.3")
def main(config: Config) -> None:
    torch.manual_seed(config.seed)
    train, validation = windows(config.file, config.column)
    rate = config.mutation_rate

    def mutate(genomes: torch.Tensor) -> torch.Tensor:
        return genomes.addcmul(
            torch.rand_like(genomes) < rate, torch.randn_like(genomes), value=0.1
        )

    problem = Problem(
        "min",
        lambda genomes: losses(genomes, train),
        solution_length=HIDDEN * (LAGS + 2) + 1,
        initial_bounds=(-1, 1),
        vectorized=True,
        store_solution_stats=False,
    )
    operators = [OnePointCrossOver(problem, tournament_size=4), mutate]
    ga = GeneticAlgorithm(
        problem, popsize=config.population, operators=operators, re_evaluate=False
    )
    out = Path(HydraConfig.get().runtime.output_dir)
    champion, champion_score = None, float("inf")
    with SummaryWriter(out) as writer:
        for generation in range(config.generations):
            ga.step()
            scores = ga.population.evals.as_subclass(torch.Tensor)[:, 0]
            leader = ga.population.values[int(scores.argmin())].clone()
            score = float(losses(leader[None], validation))
            if score < champion_score:
                champion, champion_score = leader, score
            for tag, value in (
                ("best", scores.min()),
                ("mean", scores.mean()),
                ("validation", score),
            ):
                writer.add_scalar(f"loss/{tag}", float(value), generation)
    np.save(out / "model.npy", champion.numpy())
    (out / "result.json").write_text(json.dumps({"validation_loss": champion_score}))


if __name__ == "__main__":
    main()
