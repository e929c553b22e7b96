"""A user's own code, for the commands to name."""

import math
from dataclasses import dataclass

from neuroevo import formula, ops


def rastrigin(x):
    return (x * x + 10 - 10 * ops.cos(2 * math.pi * x)).sum(1)


def measured(x, draws):
    return rastrigin(x) + draws.normal()


def conflicting(x):
    return (x * x).sum(1), ((x - 1) ** 2).sum(1)


@formula
def rippled(x):
    return sum(gene * gene + 10 - 10 * ops.cos(2 * math.pi * gene) for gene in x)


@formula
def arm(angles):
    """How far it bends, and where its tip is."""
    x = y = heading = 0
    for angle in angles:
        heading = heading + angle
        x, y = x + ops.cos(heading) / len(angles), y + ops.sin(heading) / len(angles)
    return sum(angle**2 for angle in angles), x, y


@dataclass(frozen=True)
class Heater:
    steps: int = 100
    actions: int = 1

    def reset(self, draws):
        return (draws.normal(10, 5),)

    def observe(self, state):
        return ((state[0] - 20) / 5,)

    def step(self, state, action, draws):
        warmth = 0.9 * state[0] + 0.5 + ops.clip(action[0], 0, 3) + draws.normal(0, 0.1)
        return (warmth,), (warmth - 20) ** 2, False
