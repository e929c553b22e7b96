"""One TensorBoard run per setting, for sweeps with more jobs than the viewer shows well."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from neuroevo.jobs.sweep.manifest import SUMMARY, Sweep, folder_name
from neuroevo.jobs.sweep.ranking import SEEDS, Ranking, Setting, rankings
from neuroevo.jobs.sweep.results import Outcome, quartile_curves
from neuroevo.jobs.sweep.writers import Write
from neuroevo.reports.event_files import event_files
from neuroevo.reports.events import EventLog, logged_generations

LARGE = 100  # jobs


def summary_writes(
    sweep: Sweep, outcomes: Sequence[Outcome], hparams: Mapping[str, dict[str, Any]]
) -> list[Write]:
    """What writes each setting's median curves over seeds, if that makes a large sweep smaller."""

    def write(ranking: Ranking, setting: Setting) -> None:
        folder = sweep.out / SUMMARY / folder_name(setting.values)
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in event_files(folder):
            earlier.unlink()
        medians = quartile_curves(sweep, setting.outcomes)[1]
        last = len(medians) - 1
        best = hparams[setting.outcomes[0].entry.name]
        values = {key: value for key, value in best.items() if key not in SEEDS}
        curves = ranking.validated, setting.outcomes[0].statistics
        log = EventLog(folder, values | {"jobs": len(setting.outcomes)}, None, *curves)
        steps = logged_generations(0, last, ends=True)
        log.statistics(steps, medians[steps], np.full(len(steps), time.time()))
        log.finish(last, {f"result/{ranking.key}": setting.quartiles[1]}, {})

    writes: list[Write] = [
        partial(write, ranking, setting)
        for ranking in rankings(outcomes)
        for setting in ranking.settings
    ]
    return writes if len(outcomes) >= max(LARGE, 2 * len(writes)) else []
