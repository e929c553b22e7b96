import os
import socket
from pathlib import Path
from unittest.mock import patch

import pytest

from neuroevo.jobs.sweep import workers
from tests.commands.running import QUICK, assert_same_run, in_background, rows, wait_for

distributed = pytest.importorskip("distributed")

SWEEP = ("train", "-m", *QUICK, "network.hidden=2,3,4", "seed=range(8)", "stop.generations=30000")


@pytest.fixture
def client(tmp_path_factory, monkeypatch):
    """A real scheduler and two workers, all on loopback, in a folder of their own."""
    elsewhere = tmp_path_factory.mktemp("workers")
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with patch.dict(os.environ), monkeypatch.context() as inside:  # Dask sets OMP_NUM_THREADS
        inside.chdir(elsewhere)
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp://",
            processes=True,
            scheduler_port=0,
            **loopback,
        )
    with cluster, distributed.Client(cluster) as connected:
        yield connected
    assert not list(elsewhere.iterdir())


def test_a_sweep_survives_a_killed_worker(neuroevo, client):
    pids = client.run(os.getpid)
    with in_background(
        *SWEEP, f"cluster.address={client.scheduler.address}", "out=there"
    ) as process:
        wait_for(lambda: list(Path().glob("there/*/result.json")), process)
        wait_for(lambda: any(client.processing().values()), process)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        os.kill(pids[busy], 9)
        assert process.wait(120) == 0, process.stderr.read()
    neuroevo(*SWEEP, "out=here")
    there, here = (
        [row | {"seconds": ""} for row in rows(f"{out}/results.csv")] for out in ("there", "here")
    )
    assert there == here
    assert_same_run("there/network.hidden=4,seed=7", "here/network.hidden=4,seed=7")


def test_no_scheduler_is_a_clear_error(neuroevo, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"cluster.address=tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "No Dask scheduler" in neuroevo(*SWEEP, address, "out=sweep", status=2).err
    assert not Path("sweep").exists()
