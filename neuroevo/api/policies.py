"""A simulator in; the network that acts best in it out."""

from typing import Any

from numpy.typing import ArrayLike

from neuroevo.algorithms import CMAES
from neuroevo.api.running import checked, new_run, run_in_folder, run_one
from neuroevo.engine.result import Result
from neuroevo.engine.runs import Callback
from neuroevo.engine.snapshot import Snapshot
from neuroevo.problems.config import Simulator
from neuroevo.problems.policies import SimulatorProblem
from neuroevo.settings import Settings
from neuroevo.storage import AnyPath


def train_policy(
    simulator: Any,
    settings: Settings | None = None,
    *,
    episodes: int = Simulator.episodes,
    memory: int = Simulator.memory,
    validation: Any = None,
    test_episodes: int | None = None,
    known: ArrayLike | None = None,
    resume: Snapshot | None = None,
    callback: Callback | None = None,
    out: AnyPath | None = None,
) -> Result:
    """Evolve a network from a simulator's observations to its actions.

    Each generation is scored on new `episodes`. The result is chosen on others, of the `validation`
    simulator if there is one, and its `loss` is the mean total cost of `test_episodes` more. With
    `memory`, that many more outputs are fed back as inputs. The rest is as in `minimize`.

    >>> from neuroevo import Stop
    >>> round(train_policy("cartpole", Settings(stop=Stop(generations=40))).loss, -1)
    -500.0
    """
    settings = checked(settings).with_defaults(algorithm=CMAES(population=64, separable=True))
    config = Simulator(
        simulator=simulator,
        episodes=episodes,
        memory=memory,
        validation=validation,
        test_episodes=test_episodes,
    )
    problem = SimulatorProblem(config)
    run = new_run(problem.instance(settings), settings, known, resume)
    if out is None:
        return run_one(run, callback)
    return run_in_folder(out, run, problem, config, callback)
