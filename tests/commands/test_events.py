"""Events that are laid out by hand, as TensorBoard's own reader sees them."""

import numpy as np

from neuroevo.reports.events import TAGS, EventLog
from tests.commands.running import events


def test_any_step_and_loss_is_read_back(tmp_path):
    steps = np.array([0, 1, 127, 128, 2**14, 2**21 + 5, 2**31 - 1])
    rows = np.random.default_rng(0).normal(size=(len(steps), 4))
    rows[1] = 0, np.inf, np.nan, 1e300
    log = EventLog(tmp_path, {"seed": 1}, None, validates=True)
    log.statistics(steps, rows, steps + 0.5)
    append = log.deferred_flush()
    append()
    append()  # as after a writer's death
    rows[1, 3] = np.inf
    for tag, column in zip(TAGS, rows.astype(np.float32).T, strict=True):
        read = [(each.step, each.wall_time, each.value) for each in events(tmp_path).Scalars(tag)]
        np.testing.assert_array_equal(read, np.column_stack([steps, steps + 0.5, column]))
