"""A trained network with its scaling: the user's units in, the user's units out."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo.errors import require
from neuroevo.formulas.program import Program
from neuroevo.networks import export
from neuroevo.networks.examples import as_matrix, by_name, by_stored_name
from neuroevo.networks.module import ModuleTopology
from neuroevo.networks.scaling import Scaling, affine, unscaled
from neuroevo.networks.topology import Topology
from neuroevo.storage import AnyPath, load_arrays, reading, save_arrays, write_atomically

ACTIVATIONS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Model:
    topology: Topology
    genome: np.ndarray
    input_scaling: Scaling
    target_scaling: Scaling
    classes: tuple[Any, ...] = ()  # empty for regression
    schema: dict[str, Any] = field(default_factory=dict)  # the columns, if it came from a file
    features: tuple[str, ...] = ()  # the inputs' names, from a data frame or a simulator
    softmax: bool = True  # whether classes' scores are logits, or else were fitted to 0 and 1

    @classmethod
    def from_genome(cls, network: Topology, genome: ArrayLike) -> Self:
        """The network that `Network(…).build(inputs, outputs)` gave, with no scaling."""
        genes = as_matrix(genome, "genes").ravel()
        require(
            isinstance(network, Topology) and len(genes) == network.genes,
            f"The genome has {len(genes)} genes. Give it the network that has as many, as "
            "Network(…).build(inputs, outputs) returns it.",
        )
        return cls(network, genes.copy(), unscaled(network.sizes[0]), unscaled(network.sizes[-1]))

    def outputs(self, inputs: ArrayLike) -> np.ndarray:
        """`[rows, outputs]`: the targets in the user's units, or one score per class."""
        inputs = by_stored_name(by_name(inputs, self.features), self.schema.get("features", ()))
        rows, expected = as_matrix(inputs, "inputs"), self.topology.sizes[0]
        require(
            rows.shape[1] == expected,
            f"The model takes {expected} inputs per row, but these rows have {rows.shape[1]}. "
            "Give [rows, inputs], also for a single row.",
        )
        genome, columns = self.genome.astype(np.float64), self.input_scaling.to_network(rows).T
        span = ACTIVATIONS_AT_ONCE // max(self.topology.sizes)
        span = max(1, len(rows) if self.topology.mixes_rows else span)
        parts = [
            self.topology.outputs(genome, columns[:, first : first + span])
            for first in range(0, max(1, len(rows)), span)
        ]
        return self.target_scaling.to_user(np.concatenate(parts, 1).T)

    def predict(self, inputs: ArrayLike) -> np.ndarray:
        """A class or a value per row, or `[rows, targets]` if there are several targets."""
        outputs = self.outputs(inputs)
        if self.classes:
            return np.asarray(self.classes)[outputs.argmax(1)]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, inputs: ArrayLike) -> np.ndarray:
        """`[rows, classes]`, in the order of `classes`."""
        require(self.classes, "This model predicts numbers, not classes. Use predict.")
        return self.probabilities(self.outputs(inputs))

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        if self.softmax:
            return torch.from_numpy(outputs).softmax(1).numpy()
        shares = outputs.clip(min=0) + 1e-12 * (outputs == outputs.max(1, keepdims=True))
        return shares / shares.sum(1, keepdims=True)

    def linear_map(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients `[targets, inputs]` and intercepts of an all-identity network."""
        require(self.topology.is_linear, "Only a network of identity activations is a linear map.")
        product = np.diag(self.input_scaling.gain())
        for weights, _ in self.layers():
            product = weights @ product
        intercepts = self.outputs(np.zeros((1, self.topology.sizes[0])))[0]
        return self.target_scaling.scale[:, None] * product, intercepts

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights `[units, inputs]` and biases, which are empty if they are off."""
        return self.topology.arrays(self.genome)

    def to_torch(self, dtype: str = "float64") -> torch.nn.Sequential:
        """`outputs` as torch's own layers: the input scaling, the network, the target scaling."""
        scalings = (self.input_scaling, self.target_scaling)
        return export.to_torch(self.topology, self.genome, *scalings, dtype)

    def to_onnx(self, path: AnyPath, dtype: str = "float64") -> None:
        """Write `outputs` as an ONNX graph from `inputs` to `outputs`."""
        scalings = (self.input_scaling, self.target_scaling)
        facts = {"classes": self.classes, "schema": self.schema}
        write_atomically(path, export.to_onnx(self.topology, self.genome, *scalings, dtype, facts))

    def save(self, path: AnyPath) -> None:
        """The file holds no code. A module of the user's is there by its genes alone."""
        arrays = {"genome": self.genome, "input_constant": self.input_scaling.constant}
        for side, scaling in (("input", self.input_scaling), ("target", self.target_scaling)):
            arrays |= {f"{side}_offset": scaling.offset, f"{side}_scale": scaling.scale}
        facts = {key: getattr(self, key) for key in ("classes", "schema", "features", "softmax")}
        if isinstance(self.topology, ModuleTopology):
            facts["module"] = str(self.topology)
        save_arrays(path, "model", arrays, facts | {"topology": asdict(self.topology)})

    @classmethod
    def load(cls, path: AnyPath, module: Any = None) -> Self:
        """A model of the user's own network needs that `module` again, as `TorchModule` took it."""
        with reading(path, "model", "Copy it again, or train again."):
            arrays, facts = load_arrays(path, "model")
            topology = stored_topology(facts["topology"])
            inputs = affine(arrays["input_offset"], arrays["input_scale"])
            inputs = inputs._replace(constant=arrays.get("input_constant", inputs.constant))
            targets = affine(arrays["target_offset"], arrays["target_scale"])
            genome = arrays["genome"].reshape(-1 if "module" in facts else topology.genes)
            columns = (tuple(facts["classes"]), facts["schema"], tuple(facts["features"]))
        if "module" in facts:
            require(
                module is not None,
                f"{path} holds the weights of your own {facts['module']}, but not its code. Name "
                "that too: network=DOTTED.NAME in a command, or Model.load(path, module).",
            )
            topology = ModuleTopology(module, topology.sizes[0], topology.sizes[-1])
            require(
                topology.genes == len(genome),
                f"{path} holds {len(genome):,} weights, but {topology} has {topology.genes:,}.",
            )
        softmax = facts.get("softmax", topology.output == "identity")
        return cls(topology, genome, inputs, targets, *columns, softmax)


def stored_topology(stored: Mapping[str, Any]) -> Topology:
    own = {
        key: Program.from_stored(value) for key, value in stored.items() if isinstance(value, dict)
    }
    return Topology(**{**stored, **own, "sizes": tuple(stored["sizes"])})
