"""One TensorBoard run per setting, for sweeps with more jobs than the viewer shows well."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from neuroevo.jobs.sweep.plan import SUMMARY, Plan, folder_name
from neuroevo.jobs.sweep.ranking import rankings
from neuroevo.jobs.sweep.results import Outcome, quartile_curves
from neuroevo.reports.event_files import event_files
from neuroevo.reports.events import EventLog, logged_generations

LARGE = 100  # jobs


def write_summary(plan: Plan, outcomes: Sequence[Outcome]) -> bool:
    """Write the median curves over seeds, if that makes a large sweep smaller, and say whether."""
    ranked = [(ranking, each) for ranking in rankings(outcomes) for each in ranking.settings]
    if len(outcomes) < LARGE or len(ranked) > len(outcomes) // 2:
        return False
    for ranking, setting in ranked:
        folder = plan.out / SUMMARY / folder_name(setting.values)
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in event_files(folder):
            earlier.unlink()
        medians = quartile_curves(plan, setting.outcomes)[1]
        last = len(medians) - 1
        values = {key: _number_if_possible(value) for key, value in setting.values.items()}
        log = EventLog(folder, values | {"jobs": len(setting.outcomes)}, None, ranking.validated)
        steps = logged_generations(0, last, ends=True)
        log.statistics(steps, medians[steps], np.full(len(steps), time.time()))
        name = "result/validation_loss" if ranking.validated else "result/loss"
        log.finish(last, {name: setting.quartiles[1]}, None)
    return True


def _number_if_possible(text: str) -> Any:
    with suppress(ValueError):
        return float(text)
    return text
