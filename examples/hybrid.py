"""Backpropagate a whole population, and let evolution choose the inputs."""

import numpy as np

from neuroevo import Hybrid, Network, Settings, Stop, train

rng = np.random.default_rng(0)
inputs = rng.normal(size=(900, 10))
targets = np.sin(2 * inputs[:, 0]) * inputs[:, 1] + rng.normal(0, 0.1, 900)  # eight are noise

settings = Settings(
    network=Network(hidden=[24]),
    algorithm=Hybrid(input_flips=0.1),
    stop=Stop(generations=300),
)
result = train(
    inputs[:300], targets[:300], settings, validation=(inputs[300:600], targets[300:600])
)

averaged = np.mean([model.predict(inputs[600:]) for model in result.models(4)], axis=0)
print("inputs in use:", np.flatnonzero(result.population["inputs"][0]))
print(f"test MSE: {np.mean((averaged - targets[600:]) ** 2):.3f}")
