"""One TensorBoard run per setting, for sweeps with more jobs than the viewer shows well."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neuroevo.jobs.sweep.manifest import SUMMARY, Sweep, folder_name
from neuroevo.jobs.sweep.ranking import SEEDS, rankings
from neuroevo.jobs.sweep.results import Outcome, quartile_curves
from neuroevo.reports.event_files import event_files
from neuroevo.reports.events import EventLog, logged_generations

LARGE = 100  # jobs


def write_summary(
    sweep: Sweep, outcomes: Sequence[Outcome], hparams: Mapping[str, dict[str, Any]]
) -> bool:
    """Write the median curves over seeds, if that makes a large sweep smaller, and say whether."""
    ranked = [(ranking, each) for ranking in rankings(outcomes) for each in ranking.settings]
    if len(outcomes) < LARGE or len(ranked) > len(outcomes) // 2:
        return False
    for ranking, setting in ranked:
        folder = sweep.out / SUMMARY / folder_name(setting.values)
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in event_files(folder):
            earlier.unlink()
        medians = quartile_curves(sweep, setting.outcomes)[1]
        last = len(medians) - 1
        best = hparams[setting.outcomes[0].entry.name]
        values = {key: value for key, value in best.items() if key not in SEEDS}
        log = EventLog(folder, values | {"jobs": len(setting.outcomes)}, None, ranking.validated)
        steps = logged_generations(0, last, ends=True)
        log.statistics(steps, medians[steps], np.full(len(steps), time.time()))
        name = "result/validation_loss" if ranking.validated else "result/loss"
        log.finish(last, {name: setting.quartiles[1]}, {})
    return True
