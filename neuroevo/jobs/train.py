"""One job, from its problem to its finished folder."""

from functools import cache
from typing import Any

from neuroevo.engine.devices import placed
from neuroevo.engine.packing import require_room
from neuroevo.engine.runs import Callback, follow
from neuroevo.interrupts import Interrupted, deferred_signals
from neuroevo.jobs.lifecycle import how_to_go_on, run_job
from neuroevo.jobs.loaded import LoadedJob
from neuroevo.jobs.recorder import Recorder
from neuroevo.reports.progress import progress_bar


def train(loaded: LoadedJob, callback: Callback | None = None) -> dict[str, Any]:
    """Run the job or go on with it, and return what `result.json` holds."""
    require_room(*placed([loaded.new_run()]))
    resumed = cache(loaded.run)

    def work() -> dict[str, Any]:
        (run,) = placed([resumed()])
        recorder = Recorder(loaded, run)
        total, done = run.settings.stop.generations, run.saved.generation if run.saved else 0
        with deferred_signals() as signals, progress_bar("generation", total, done) as bar:
            for (snapshot,) in follow([run], lambda: signals, callback):
                recorder.update(snapshot, save=bool(signals))
                bar.set_postfix(loss=float(snapshot.progress["champion_loss"]), refresh=False)
                bar.update(snapshot.generation - bar.n)
                if snapshot.stopped:
                    return Recorder.finish([recorder], [snapshot])[0]
        saved = f"Saved at generation {snapshot.generation}."
        raise Interrupted(f"{saved} {how_to_go_on(loaded.job.out)}", signals[0])

    return run_job(loaded.folder, work, resumed)
