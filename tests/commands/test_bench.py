import json
from pathlib import Path

import torch

from neuroevo.bench.survey import Row, describe
from neuroevo.bench.timing import Timing
from neuroevo.bench.workloads import Workload


def test_a_users_own_shape(neuroevo):
    printed = neuroevo(
        "bench", "layers=[7,5,3]", "rows=51", "populations=33,8", "seconds=0", "out=b"
    ).out
    assert "7-5-3" in printed
    assert ("no GPU" in printed) != torch.cuda.is_available()
    saved = json.loads(Path("b/bench.json").read_bytes())
    assert [row["population"] for row in saved["results"]] == [8, 33]
    assert {"cpu fused", "cpu bmm"} <= set(saved["results"][0]["seconds"])
    assert saved["machine"]["cpu"] in printed
    assert Path("b/bench.png").read_bytes().startswith(b"\x89PNG")


def test_where_the_gpu_overtakes():
    def rows(*gpu_seconds):
        return [
            Row(
                Workload("w", (2, 1), "tanh", 1, 10**power, 5),
                {
                    name: Timing(*[each] * 4)
                    for name, each in {"cpu fused": 1, "cpu bmm": 9, "cuda bmm": gpu}.items()
                },
            )
            for power, gpu in enumerate(gpu_seconds, start=1)
        ]

    assert "ahead from population 1,000, and 4 times as fast at 10,000" in describe(
        rows(0.9, 2, 0.5, 0.25)
    )
    assert "does not overtake" in describe(rows(0.5, 2))
