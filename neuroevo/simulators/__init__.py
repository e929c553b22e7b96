"""Simulators: how one is traced, and those that are built in. Nothing here imports torch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from neuroevo.simulators.control import Acrobot, CartPole, MountainCar, Pendulum, SwingUp
from neuroevo.simulators.draws import Draws
from neuroevo.simulators.stock import LostSales, Perishable

__all__ = [
    "SIMULATORS",
    "Acrobot",
    "CartPole",
    "Draws",
    "LostSales",
    "MountainCar",
    "Pendulum",
    "Perishable",
    "SwingUp",
]

SIMULATORS: dict[str, Callable[..., Any]] = {
    "cartpole": CartPole,
    "acrobot": Acrobot,
    "mountain_car": MountainCar,
    "pendulum": Pendulum,
    "swingup": SwingUp,
    "swingup_hard": partial(SwingUp, hard=True),
    "lost_sales": LostSales,
    "perishable": Perishable,
}
