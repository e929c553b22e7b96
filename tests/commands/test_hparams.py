"""The HParams tab, as TensorBoard's own backend fills it."""

import json

from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from werkzeug.test import Client

from tests.commands.running import QUICK, result

SWEEP = ("train", "-m", *QUICK)
SHOWN = 5  # the tab opens on this many keys, and as many metrics


def ask(route, **request):
    runs = EventMultiplexer().AddRunsFromDirectory(".").Reload()
    plugin = HParamsPlugin(TBContext(data_provider=MultiplexerDataProvider(runs, ".")))
    return Client(plugin.get_plugin_apps()[route]).post(data=json.dumps(request)).json


def table(*columns):
    request = {"colParams": columns, "allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 99}
    return ask("/session_groups", **request)["sessionGroups"]


def test_each_job_has_a_row_that_opens_on_the_swept_keys_and_its_loss(neuroevo):
    for out in ("a", "b"):
        swept = ("seed=0,1", "scheme=1,2", "+tag=x,y", "problem.validation=0.2")
        neuroevo(*SWEEP, *swept, f"out={out}")
    experiment, rows = ask("/experiment"), table()
    differing = {info["name"] for info in experiment["hparamInfos"] if info.get("differs")}
    assert differing == {"seed", "scheme", "tag"}
    assert "loss/final" in [info["name"]["tag"] for info in experiment["metricInfos"][:SHOWN]]
    assert len(rows) == 16
    for row in rows:
        metrics = {each["name"]["tag"]: each["value"] for each in row["metricValues"]}
        assert abs(metrics["loss/final"] / result(row["name"])["validation_loss"] - 1) < 1e-6


def test_a_key_has_one_type_across_sweeps_and_runs(neuroevo):
    key = "algorithm.mutation_step"
    neuroevo(*SWEEP, f"{key}=null,0.1,0.5", "seed=0,1", "out=a")
    neuroevo(*SWEEP, f"{key}=0.2,0.3", "network.hidden=auto,3", "out=b")
    neuroevo("train", *QUICK, "out=c")
    assert len(table({"hparam": key, "filterInterval": {"minValue": 0, "maxValue": 1}})) == 11
    rows = table({"hparam": key, "order": "ORDER_DESC"})
    assert [row["hparams"][key] for row in rows[:8:2]] == [0.5, 0.3, 0.2, 0.1]
    types = {(name, type(value)) for row in rows for name, value in row["hparams"].items()}
    assert len(types) == len(dict(types))
    nulls = {"hparam": f"{key} is null", "filterDiscrete": [True], "excludeMissingValues": True}
    assert [row["name"] for row in table(nulls)] == [f"a/{key}=null,seed={n}" for n in (0, 1)]
