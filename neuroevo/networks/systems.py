"""Models of a dynamic system, and their free runs. Signals are `[rows, columns]`."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter, lfiltic

from neuroevo.errors import require
from neuroevo.formulas import ops
from neuroevo.formulas.activations import program_of
from neuroevo.networks.examples import as_matrix, by_stored_name
from neuroevo.networks.model import stored_topology
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.topology import Topology
from neuroevo.storage import AnyPath, load_arrays, reading, save_arrays

FARTHEST = 1e6  # standard deviations: a member that runs away stays finite, and is outvoted


def lagged(signal: np.ndarray, lags: int) -> np.ndarray:
    """A view `[rows, columns, lags]`, from lag 0. Before its first row, a signal was at rest."""
    padded = np.concatenate([signal[:1].repeat(lags - 1, 0), signal])
    return np.lib.stride_tricks.sliding_window_view(padded, lags, 0)[:, :, ::-1]


def forgetting_rate(transition: np.ndarray) -> float:
    """The share of its slowest mode that a system loses in a step, within useful limits."""
    return float(np.clip(1 - np.abs(np.linalg.eigvals(transition)).max(), 0.005, 0.3))


class ARX(NamedTuple):
    """Each output as a weighted sum of its own past, and of the inputs' present and past."""

    own: np.ndarray  # [outputs, lags], from lag 1
    inputs: np.ndarray  # [outputs, inputs, lags], from lag 0
    intercept: np.ndarray

    def drive(self, inputs: np.ndarray) -> np.ndarray:
        """The part of each output that is not from its own past."""
        past = lagged(inputs, self.inputs.shape[2])
        return np.einsum("ril,oil->ro", past, self.inputs) + self.intercept

    def run(self, inputs: np.ndarray, first: np.ndarray) -> np.ndarray:
        """The outputs of the rows after those of `first`."""
        outputs, latest = self.drive(inputs)[len(first) :], lagged(first, self.own.shape[1])[-1]
        for column, own, past in zip(outputs.T, self.own, latest, strict=True):
            poles = np.append(1, -own)
            column[:] = lfilter([1.0], poles, column, zi=lfiltic([1.0], poles, past))[0]
        return outputs


class StateSpace(NamedTuple):
    """state ← `transition` · state + `entry` · drive + `reach` · network(state, seen inputs).

    The outputs are the first states, within their `limits`. While they are known, their errors
    correct the state through each row's `gains`.
    """

    linear: ARX  # gives the drive
    transition: np.ndarray
    entry: np.ndarray  # [states, outputs]
    reach: np.ndarray  # [states]
    seen: np.ndarray  # [2, count]: inputs, and their lags
    limits: np.ndarray  # [2, outputs]
    gains: np.ndarray  # [rows, states, outputs]

    def signals(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each row's inputs add to the state, and what the network sees of them."""
        seen = lagged(inputs, self.seen[1].max(initial=0) + 1)[:, self.seen[0], self.seen[1]]
        return self.linear.drive(inputs) @ self.entry.T, seen

    def run(
        self, network: Topology, genomes: np.ndarray, inputs: np.ndarray, first: np.ndarray
    ) -> np.ndarray:
        """Each genome's outputs `[genomes, rows, outputs]`, after the rows of `first`."""
        (drive, seen), (states, count) = self.signals(inputs), self.entry.shape
        layers = [
            (np.stack(weights), np.stack(biases)[..., None], program_of(layer.activation))
            for layer, arrays in zip(
                network.layers(), zip(*map(network.arrays, genomes), strict=True), strict=True
            )
            for weights, biases in [zip(*arrays, strict=True)]
        ]
        observed = np.zeros((len(genomes), network.sizes[0], 1))
        state, outputs = observed[:, :states, 0], np.empty((len(genomes), len(inputs), count))
        for row in range(len(inputs)):
            observed[:, states:, 0], signal = seen[row], observed
            for weights, biases, activation in layers:
                signal = weights @ signal + biases if network.bias else weights @ signal
                (signal,) = activation(vars(ops), signal)
            state[:] = state @ self.transition.T + drive[row] + self.reach * signal[..., 0]
            state.clip(-FARTHEST, FARTHEST, out=state)
            outputs[:, row] = state[:, :count]
            if row < len(first):
                state += (first[row] - outputs[:, row].clip(*self.limits)) @ self.gains[row].T
        return outputs[:, len(first) :].clip(*self.limits)


@dataclass(frozen=True, eq=False)
class SystemModel:
    """The median of its members' free runs. With no members, it is the linear `baseline`."""

    baseline: ARX
    state_space: StateSpace
    topology: Topology
    genomes: np.ndarray  # [members, genes]
    input_scaling: Scaling
    output_scaling: Scaling
    schema: dict[str, Any] = field(default_factory=dict)  # the columns of its file or data frame

    @property
    def warm_up(self) -> int:
        """How many rows of outputs a free run starts from."""
        return len(self.state_space.gains)

    def simulate(self, inputs: ArrayLike, outputs: ArrayLike) -> np.ndarray:
        """`[rows, outputs]` for each row of inputs. The first `warm_up` are the given `outputs`,
        and no later ones are read."""
        outputs = by_stored_name(outputs, self.schema.get("targets", ()))
        first = as_matrix(np.asarray(outputs)[: self.warm_up], "outputs")
        signals = as_signals(by_stored_name(inputs, self.schema.get("features", ())))
        expected = len(self.input_scaling.scale), len(self.output_scaling.scale)
        require(
            (signals.shape[1], first.shape[1]) == expected and 0 < len(first) < len(signals),
            "The model takes {} inputs and {} outputs. ".format(*expected)
            + f"Give the first {self.warm_up} rows of outputs, and more rows of inputs.",
        )
        runs = self.runs(
            self.input_scaling.to_network(signals), self.output_scaling.to_network(first)
        )
        return np.vstack([first, self.output_scaling.to_user(np.median(runs, 0))])

    def runs(self, inputs: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Each member's, from scaled signals to scaled outputs."""
        if not len(self.genomes):
            return self.baseline.run(inputs, first)[None]
        return self.state_space.run(self.topology, self.genomes, inputs, first)

    def save(self, path: AnyPath) -> None:
        parts = {
            "baseline": self.baseline,
            "drive": self.state_space.linear,
            "state_space": self.state_space,
            "input": self.input_scaling,
            "output": self.output_scaling,
        }
        arrays = {
            f"{part}.{name}": array
            for part, values in parts.items()
            for name, array in values._asdict().items()  # type: ignore[attr-defined]
            if isinstance(array, np.ndarray)
        }
        facts = {"topology": asdict(self.topology), "schema": self.schema}
        save_arrays(path, "system", arrays | {"genomes": self.genomes}, facts)

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        with reading(path, "system", "Copy it again, or train again."):
            arrays, facts = load_arrays(path, "system")

            def part(name: str, kind: Any, *first: Any) -> Any:
                return kind(
                    *first, *(arrays[f"{name}.{key}"] for key in kind._fields[len(first) :])
                )

            topology = stored_topology(facts["topology"])
            return cls(
                part("baseline", ARX),
                part("state_space", StateSpace, part("drive", ARX)),
                topology,
                arrays["genomes"].reshape(-1, topology.genes),
                part("input", Scaling),
                part("output", Scaling),
                facts["schema"],
            )


def as_signals(inputs: ArrayLike) -> np.ndarray:
    """As a matrix, which has no columns for a system with no inputs."""
    return (
        np.zeros(np.shape(inputs)) if np.shape(inputs)[1:] == (0,) else as_matrix(inputs, "inputs")
    )
