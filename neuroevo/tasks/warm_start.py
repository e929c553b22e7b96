"""New examples for a model that has already been trained."""

import numpy as np

from neuroevo.errors import require
from neuroevo.networks.examples import Examples, Part
from neuroevo.networks.model import Model
from neuroevo.settings import Network, Settings, TorchModule


def as_seen_by(model: Model, examples: Examples, settings: Settings) -> Examples:
    """`examples` with their classes numbered as `model` numbers them, if it can learn from them."""
    topology, network = model.topology, settings.network
    inputs, outputs = topology.sizes[0], topology.sizes[-1]
    require(
        network == Network()
        or isinstance(network, TorchModule)
        or network.build(inputs, outputs) == topology,
        f"A warm start keeps the model's network, {topology} with {topology.activation} units, "
        "but the settings describe another. Leave the network settings out.",
    )
    expected = (inputs, "classes" if model.classes else f"{outputs} targets")
    width, targets = examples.train.inputs.shape[1], examples.train.targets.shape[1]
    found = (width, "classes" if examples.classes else f"{targets} targets")
    require(
        found == expected,
        "The model to start from has {} inputs and {}, but the data has {} inputs and {}. "
        "Give it the columns that it was trained on.".format(*expected, *found),
    )
    require(
        not (model.features and examples.features) or model.features == examples.features,
        f"The model to start from takes the columns {', '.join(model.features)}, in that order.",
    )
    if not model.classes:
        return examples
    new = [label for label in examples.classes if label not in model.classes]
    require(not new, f"The model to start from has no class {new[:1]}. Train a new one.")
    numbers = np.array([model.classes.index(label) for label in examples.classes], np.float64)

    def renumbered(rows: Part) -> Part:
        return rows._replace(targets=numbers[rows.targets.astype(np.intp)])

    validation = examples.validation and renumbered(examples.validation)
    return Examples(renumbered(examples.train), validation, model.classes)
