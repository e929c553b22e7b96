"""What `train` and `minimize` share: runs in memory, alone or in packs, and a run in a folder."""

import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.algorithms.base import Algorithm
from neuroevo.digests import own_writes_ignored
from neuroevo.engine.devices import placed
from neuroevo.engine.packing import packs, require_room
from neuroevo.engine.result import Result
from neuroevo.engine.runs import Callback, Run, follow, start
from neuroevo.engine.sets import SolutionSet
from neuroevo.engine.snapshot import Snapshot
from neuroevo.errors import UserError, require
from neuroevo.interrupts import Interrupted
from neuroevo.networks.examples import as_matrix
from neuroevo.problems import Problem
from neuroevo.settings import Settings
from neuroevo.storage import AnyPath
from neuroevo.tasks import Instance


def checked(settings: Any) -> Settings:
    require(
        isinstance(settings, Settings | None),
        f"Expected Settings, not {type(settings).__name__}, as in Settings(algorithm=GA()).",
    )
    return settings or Settings()


def new_run(
    instance: Instance,
    settings: Settings,
    known: ArrayLike | None = None,
    resume: Snapshot | None = None,
) -> Run:
    algorithm, genomes = settings.algorithm, None
    if known is not None:
        genomes = as_matrix(np.atleast_2d(known), "known genomes")
        require(
            genomes.shape[1] == instance.genes and len(genomes) <= algorithm.population,
            f"known must hold at most {algorithm.population} genomes of {instance.genes} genes, "
            f"but its shape is {genomes.shape}.",
        )
    if resume:
        require(
            set(resume.state) == set(algorithm.state_type()._fields)
            and (resume.population, resume.state["genomes"].shape[1])
            == (algorithm.population, instance.genes)
            and len(resume.restarts) <= algorithm.restarts,
            "The snapshot is of another algorithm, population, or number of genes or restarts. "
            "Resume with the settings that made it; only the stop may differ.",
        )
        found = SolutionSet.of(resume)
        require(
            found is None or algorithm.continues(found),
            "The snapshot's solutions were measured with other constraints, measures, cells or "
            "reference. Resume with the settings that made it; only the stop may differ.",
        )
        before = dict(each.split("=") for each in resume.labels.get("settings", ()))
        for key, digest in _digests(algorithm).items():
            require(
                before.get(key, digest) == digest,
                f"The snapshot was made with another algorithm.{key}. "
                "Resume with the settings that made it; only the stop may differ.",
            )
    run = Run(instance, settings, resume, genomes)
    require_room(*placed([run]))
    return run


def run_one(run: Run, callback: Callback | None) -> Result:
    def watch(so_far: Result) -> object:
        return callback and callback(replace(so_far, snapshot=_labelled(so_far.snapshot, run)))

    ((snapshot,),) = deque(follow(placed([run]), callback=callback and watch), maxlen=1)
    return _result(snapshot, run)


def run_many(runs: Sequence[Run]) -> list[Result | UserError]:
    results: dict[int, Result | UserError] = {}
    runs = placed(runs)
    for pack in packs(runs):
        for index, snapshot in zip(pack, start([runs[each] for each in pack]).run(), strict=True):
            try:
                results[index] = _result(snapshot, runs[index])
            except UserError as error:
                results[index] = error
    return [results[index] for index in range(len(runs))]


def run_in_folder(
    out: AnyPath, run: Run, problem: Problem, config: Any, callback: Callback | None
) -> Result:
    """As `neuroevo train` does. `config` is the problem's settings."""
    from neuroevo.jobs.folder import CHECKPOINT  # TensorBoard is slow to import
    from neuroevo.jobs.job import Job
    from neuroevo.jobs.loaded import LoadedJob
    from neuroevo.jobs.train import train

    require(run.saved is None, "With out, a run goes on from its folder. Leave resume out.")
    job = Job(run.settings, config, Path(out).expanduser())
    try:
        with own_writes_ignored(*job.code, *problem.code):
            train(LoadedJob(job, problem, run.given), callback)
    except Interrupted as interruption:
        raise KeyboardInterrupt(f"Saved in {job.out}. Repeat the call to go on.") from interruption
    return _result(Snapshot.load(job.out / CHECKPOINT), run)


def _result(snapshot: Snapshot, run: Run) -> Result:
    result, found = Result.of(_labelled(snapshot, run), run.instance), SolutionSet.of(snapshot)
    if found:
        for doubt in found.doubts():
            warnings.warn(doubt, stacklevel=4)
    return result


def _labelled(snapshot: Snapshot, run: Run) -> Snapshot:
    """With what a folder's `run.json` would hold, so that resuming can check the settings."""
    settings = [f"{key}={digest}" for key, digest in _digests(run.settings.algorithm).items()]
    return replace(snapshot, labels={**snapshot.labels, "settings": settings})


def _digests(algorithm: Algorithm) -> dict[str, str]:
    def plain(value: Any) -> Any:
        """With 1 the same as 1.0, and any object of the user's the same as another."""
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        if isinstance(value, int | float):
            return float(value)
        return value if isinstance(value, str | None) else ...

    keys = (key.name for key in fields(algorithm) if key.name != "restarts")
    return {key: str(crc32(repr(plain(getattr(algorithm, key))).encode())) for key in keys}
