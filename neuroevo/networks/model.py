"""A trained network with its scaling: the user's units in, the user's units out."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo.errors import require
from neuroevo.networks import export
from neuroevo.networks.examples import as_matrix, by_name
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.topology import Topology
from neuroevo.storage import AnyPath, load_arrays, reading, save_arrays, write_atomically

ACTIVATIONS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Model:
    topology: Topology
    genome: np.ndarray
    input_scaling: Scaling
    target_scaling: Scaling
    classes: tuple[Any, ...] = ()  # empty for regression
    schema: dict[str, Any] = field(default_factory=dict)  # the columns, if it came from a file
    features: tuple[str, ...] = ()  # the inputs' names, if they came in a data frame

    def outputs(self, inputs: ArrayLike) -> np.ndarray:
        """`[rows, outputs]`: the targets in the user's units, or one score per class."""
        rows, expected = as_matrix(by_name(inputs, self.features), "inputs"), self.topology.sizes[0]
        require(
            rows.shape[1] == expected,
            f"The model takes {expected} inputs per row, but these rows have {rows.shape[1]}.",
        )
        genome = torch.tensor(self.genome, dtype=torch.float64)[None, None]
        columns = torch.from_numpy(self.input_scaling.to_network(rows).T)[None]
        parts = columns.split(max(1, ACTIVATIONS_AT_ONCE // max(self.topology.sizes)), dim=2)
        outputs = torch.cat([self.topology.forward(genome, part)[0, 0] for part in parts], 1)
        return self.target_scaling.to_user(outputs.numpy().T)

    def predict(self, inputs: ArrayLike) -> np.ndarray:
        """A class or a value per row, or `[rows, targets]` if there are several targets."""
        outputs = self.outputs(inputs)
        if self.classes:
            return np.asarray(self.classes)[outputs.argmax(1)]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def linear_map(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients `[targets, inputs]` and intercepts of an all-identity network."""
        require(self.topology.is_linear, "Only a network of identity activations is a linear map.")
        product = np.diag(1 / self.input_scaling.scale)
        for weights, _ in self.layers():
            product = weights @ product
        intercepts = self.outputs(np.zeros((1, self.topology.sizes[0])))[0]
        return self.target_scaling.scale[:, None] * product, intercepts

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights `[units, inputs]` and biases, which are empty if they are off."""
        genome = torch.tensor(self.genome)
        pairs = (layer.parameters(genome) for layer in self.topology.layers())
        return [(weights.numpy(), biases.flatten().numpy()) for weights, biases in pairs]

    def to_torch(self, dtype: str = "float64") -> torch.nn.Sequential:
        """`outputs` as torch's own layers: the input scaling, the network, the target scaling."""
        return export.to_torch(self, dtype)

    def to_onnx(self, path: AnyPath, dtype: str = "float64") -> None:
        """Write `outputs` as an ONNX graph from `inputs` to `outputs`."""
        write_atomically(path, export.to_onnx(self, dtype))

    def save(self, path: AnyPath) -> None:
        require(
            type(self.topology) is Topology,
            "A model file cannot hold your module's code. Save model.to_torch() with torch.",
        )
        arrays = {"genome": self.genome}
        for side, scaling in (("input", self.input_scaling), ("target", self.target_scaling)):
            arrays |= {f"{side}_offset": scaling.offset, f"{side}_scale": scaling.scale}
        facts = {"topology": asdict(self.topology), "classes": self.classes, "schema": self.schema}
        save_arrays(path, "model", arrays, facts | {"features": self.features})

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        with reading(path, "model", "Copy it again, or train again."):
            arrays, facts = load_arrays(path, "model")
            topology = Topology(**facts["topology"] | {"sizes": tuple(facts["topology"]["sizes"])})
            return cls(
                topology,
                arrays["genome"].reshape(topology.genes),
                Scaling(arrays["input_offset"], arrays["input_scale"]),
                Scaling(arrays["target_offset"], arrays["target_scale"]),
                tuple(facts["classes"]),
                facts["schema"],
                tuple(facts["features"]),
            )
