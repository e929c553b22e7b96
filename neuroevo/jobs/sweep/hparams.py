"""What TensorBoard's HParams tab is told of each job.

The tab opens on the first five keys that differ between runs, so only swept keys may differ.
"""

from collections.abc import Sequence
from typing import Any

from neuroevo.jobs.job import Job
from neuroevo.jobs.sweep.manifest import Sweep


def hparams_by_job(sweep: Sweep, jobs: Sequence[Job]) -> dict[str, dict[str, Any]]:
    """The settings that all jobs share, and the swept keys. A swept group stands for its keys."""
    settings = [job.hyperparameters for job in jobs]
    shared = {
        key: value
        for key, value in settings[0].items()
        if all(each.get(key) == value for each in settings)
    }
    hparams = {
        entry.name: shared | {key: own.get(key, text) for key, text in entry.values.items()}
        for entry, own in zip(sweep.entries, settings, strict=True)
    }
    for key in sweep.keys:
        # A null is left blank, and the tab neither sees that a blank differs nor filters by it.
        if any(own[key] is None for own in hparams.values()):
            for own in hparams.values():
                own[f"{key} is null"] = own[key] is None
    return hparams
