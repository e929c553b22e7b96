"""Classic control. The first four follow Gymnasium's, with a cost that is minus its reward."""

import math
from dataclasses import dataclass
from typing import Any

from neuroevo.formulas import ops
from neuroevo.simulators.draws import Draws

Numbers = tuple[Any, ...]
Outcome = tuple[Numbers, Any, Any]


def wrapped(angle: Any) -> Any:
    """The same angle within ±π."""
    return angle - math.tau * ops.floor(angle * (1 / math.tau) + 0.5)


@dataclass(frozen=True)
class CartPole:
    """Push a cart left or right to keep its pole up."""

    steps: int = 500
    gravity: float = 9.8
    cart_mass: float = 1.0
    pole_mass: float = 0.1
    half_length: float = 0.5
    force: float = 10.0

    actions, discrete = 2, True
    observed = ("position", "speed", "angle", "spin")

    def reset(self, draws: Draws) -> Numbers:
        return tuple(draws.uniform(-0.05, 0.05) for _ in range(4))

    def observe(self, state: Numbers) -> Numbers:
        return state

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        _, speed, angle, spin = state
        sin, cos, mass = ops.sin(angle), ops.cos(angle), self.cart_mass + self.pole_mass
        lever = self.pole_mass * self.half_length / mass
        push = (2 * action[0] - 1) * (self.force / mass) + lever * spin**2 * sin
        turning = (self.gravity * sin - cos * push) / (self.half_length * 4 / 3 - lever * cos**2)
        rates = (speed, push - lever * turning * cos, spin, turning)
        state = tuple(value + 0.02 * rate for value, rate in zip(state, rates, strict=True))
        return state, -1.0, (abs(state[0]) > 2.4) | (abs(state[2]) > math.radians(12))


@dataclass(frozen=True)
class Acrobot:
    """Swing a double pendulum's tip up, by a torque of -1, 0 or 1 at its middle joint."""

    steps: int = 500
    gravity: float = 9.8

    actions, discrete = 3, True
    observed = ("cos 1", "sin 1", "cos 2", "sin 2", "spin 1", "spin 2")

    def reset(self, draws: Draws) -> Numbers:
        return tuple(draws.uniform(-0.1, 0.1) for _ in range(4))

    def observe(self, state: Numbers) -> Numbers:
        upper, lower, *spins = state
        return (ops.cos(upper), ops.sin(upper), ops.cos(lower), ops.sin(lower), *spins)

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        slopes = [self._rates(state, action[0] - 1)]
        for seconds in (0.1, 0.1, 0.2):  # one Runge-Kutta step of 0.2 s
            probe = tuple(x + seconds * rate for x, rate in zip(state, slopes[-1], strict=True))
            slopes.append(self._rates(probe, action[0] - 1))
        upper, lower, first, second = (
            x + 0.2 / 6 * (a + 2 * (b + c) + d)
            for x, a, b, c, d in zip(state, *slopes, strict=True)
        )
        first = ops.clip(first, -4 * math.pi, 4 * math.pi)
        second = ops.clip(second, -9 * math.pi, 9 * math.pi)
        up = ops.cos(upper) + ops.cos(upper + lower) < -1
        return (wrapped(upper), wrapped(lower), first, second), ops.where(up, 0.0, 1.0), up

    def _rates(self, state: Numbers, torque: Any) -> Numbers:
        """For links whose length, mass and moment of inertia are all 1."""
        upper, lower, first, second = state
        sin, cos = ops.sin(lower), ops.cos(lower)
        inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
        on_lower = 0.5 * self.gravity * ops.sin(upper + lower)
        on_upper = 1.5 * self.gravity * ops.sin(upper) - sin * second * (0.5 * second + first)
        on_upper, share = on_upper + on_lower, coupling / inertia
        free = torque + share * on_upper - 0.5 * first**2 * sin - on_lower
        turning = free / (1.25 - share * coupling)
        return first, second, -(share * turning + on_upper / inertia), turning


@dataclass(frozen=True)
class MountainCar:
    """Rock a weak car out of a valley. The policy sees both numbers scaled to ±1."""

    steps: int = 200
    force: float = 0.001
    gravity: float = 0.0025

    actions, discrete = 3, True
    observed = ("position", "speed")

    def reset(self, draws: Draws) -> Numbers:
        return draws.uniform(-0.6, -0.4), 0.0

    def observe(self, state: Numbers) -> Numbers:
        return (state[0] + 0.3) / 0.9, state[1] / 0.07

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        x, speed = state
        speed = speed + (action[0] - 1) * self.force - self.gravity * ops.cos(3 * x)
        speed = ops.clip(speed, -0.07, 0.07)
        x = ops.clip(x + speed, -1.2, 0.6)
        speed = ops.where((x <= -1.2) & (speed < 0), 0.0, speed)
        return (x, speed), 1.0, (x >= 0.5) & (speed >= 0)


@dataclass(frozen=True)
class Pendulum:
    """Swing a pendulum up and hold it, with a torque within ±2."""

    steps: int = 200
    gravity: float = 10.0
    mass: float = 1.0
    length: float = 1.0

    actions = 1
    observed = ("cos", "sin", "spin")

    def reset(self, draws: Draws) -> Numbers:
        return draws.uniform(-math.pi, math.pi), draws.uniform(-1, 1)

    def observe(self, state: Numbers) -> Numbers:
        return ops.cos(state[0]), ops.sin(state[0]), state[1]

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        (angle, spin), torque = state, ops.clip(action[0], -2, 2)
        cost = wrapped(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = spin + 0.05 * 1.5 * self.gravity / self.length * ops.sin(angle)
        spin = ops.clip(spin + 0.05 * 3 / (self.mass * self.length**2) * torque, -8, 8)
        return (angle + 0.05 * spin, spin), cost, False


@dataclass(frozen=True)
class SwingUp:
    """Swing a cart's pole up from below (Freeman, Metz and Ha, 2019). `hard` starts anywhere."""

    steps: int = 1000
    hard: bool = False
    gravity: float = 9.82
    cart_mass: float = 0.5
    pole_mass: float = 0.5
    length: float = 0.6
    friction: float = 0.1
    force: float = 10.0

    actions = 1
    observed = ("position", "speed", "cos", "sin", "spin")

    def reset(self, draws: Draws) -> Numbers:
        spreads = zip((0, 0, math.pi, 0), (2.4, 10, math.pi / 2, 10), strict=True)
        return tuple(
            draws.uniform(mean - far, mean + far) if self.hard else draws.normal(mean, 0.2)
            for mean, far in spreads
        )

    def observe(self, state: Numbers) -> Numbers:
        x, speed, angle, spin = state
        return x, speed, ops.cos(angle), ops.sin(angle), spin

    def step(self, state: Numbers, action: Numbers, draws: Draws) -> Outcome:
        x, speed, angle, spin = state
        sin, cos, mass = ops.sin(angle), ops.cos(angle), self.cart_mass + self.pole_mass
        push = self.force * ops.clip(action[0], -1, 1) - self.friction * speed
        outward = self.pole_mass * self.length * spin**2 * sin
        ease = 1 / (4 * mass - 3 * self.pole_mass * cos**2)
        moving = (4 * push - 2 * outward + 3 * self.pole_mass * self.gravity * sin * cos) * ease
        turning = ((6 * push - 3 * outward) * cos + 6 * mass * self.gravity * sin) * ease
        x, angle = x + 0.01 * speed, angle + 0.01 * spin
        state = (x, speed + 0.01 * moving, angle, spin + 0.01 / self.length * turning)
        return state, (-0.5 * ops.cos(angle) - 0.5) * ops.cos(math.pi / 4.8 * x), abs(x) > 2.4
