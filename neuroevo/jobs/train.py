"""One job, from its data to its finished folder."""

from functools import cache
from typing import Any

from neuroevo.data.problems.dataset import Dataset
from neuroevo.engine.packing import require_room
from neuroevo.engine.preparation import Run
from neuroevo.interrupts import Interrupted, deferred_signals
from neuroevo.jobs.assignment import Assignment, Material
from neuroevo.jobs.following import follow
from neuroevo.jobs.job import Job
from neuroevo.jobs.lifecycle import how_to_go_on, run_job
from neuroevo.jobs.recorder import Recorder
from neuroevo.reports.progress import progress_bar


def train(job: Job, dataset: Dataset) -> dict[str, Any]:
    """Run the job or go on with it, and return what `result.json` holds."""
    assignment = Assignment(job, Material(dataset, job.warm_start))
    require_room(Run(assignment.material.prepared(job.settings), job.settings))
    resumed = cache(assignment.run)

    def work() -> dict[str, Any]:
        run = resumed()
        recorder = Recorder(assignment, run)
        total, done = job.settings.stop.generations, run.saved.generation if run.saved else 0
        with deferred_signals() as signals, progress_bar("generation", total, done) as bar:
            for (snapshot,) in follow([run], should_pause=lambda: signals):
                recorder.update(snapshot, save=bool(signals))
                bar.set_postfix(loss=float(snapshot.progress["champion_loss"]), refresh=False)
                bar.update(snapshot.generation - bar.n)
                if snapshot.stopped:
                    return recorder.finish(snapshot)
        saved = f"Saved at generation {snapshot.generation}."
        raise Interrupted(f"{saved} {how_to_go_on(job.out)}", signals[0])

    return run_job(assignment.folder, work, resumed)
