import multiprocessing
import os
import re
import socket
import sys
from contextlib import closing
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

import pytest

from neuroevo.errors import UserError
from neuroevo.jobs.sweep import runner, workers
from neuroevo.jobs.sweep.executors import LocalProcesses
from tests.commands.running import QUICK, assert_same_run, in_background, result, rows, wait_for
from tests.commands.test_own_code import BOWL, MINE, forget, the_manuals_algorithm

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

SWEEP = ("train", "-m", *QUICK, "network.hidden=2,3,4", "seed=range(8)", "stop.generations=30000")


@pytest.fixture(scope="module")
def forked_workers():
    """From a process that has done their imports, which take each worker two seconds."""
    if sys.platform != "linux":
        yield
        return
    imports = ["distributed", "neuroevo.jobs.sweep.workers", "neuroevo.backends.cpu"]
    forkserver.set_forkserver_preload(imports)
    forkserver.ensure_running()  # before Dask names imports of its own
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        yield


@pytest.fixture
def client(request, tmp_path_factory, monkeypatch, forked_workers):
    """A real scheduler and one worker or more, all on loopback, in a folder of their own."""
    elsewhere = tmp_path_factory.mktemp("workers")
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with patch.dict(os.environ), monkeypatch.context() as inside:  # Dask sets OMP_NUM_THREADS
        inside.chdir(elsewhere)
        cluster = distributed.LocalCluster(
            n_workers=getattr(request, "param", 1),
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


SHORT = ("train", "-m", *QUICK, "network.hidden=2,3,4", "seed=0,1")


def after_the_first_slice(monkeypatch, action):
    actions, record = [action], runner.OpenPack.record

    def interfering(*arguments, **keywords):
        while actions:
            actions.pop()()
        return record(*arguments, **keywords)

    monkeypatch.setattr(runner.OpenPack, "record", interfering)
    monkeypatch.setattr(workers, "SLICE_SECONDS", 0)


def assert_as_in_one_process(neuroevo):
    assert {row["status"] for row in rows("there/results.csv")} == {"ok"}
    neuroevo(*SHORT, "out=here")
    for row in rows("here/results.csv"):
        assert_same_run(f"there/{row['job']}", f"here/{row['job']}")


def run_out_of_memory(dask_worker):
    dask_worker.memory_manager.memory_limit = 1_000_000


@pytest.mark.parametrize("message", ["has no workers", "--memory-limit 0", "has gone away"])
def test_without_a_worker_the_jobs_finish_here(neuroevo, client, monkeypatch, caplog, message):
    address, cluster = client.scheduler.address, client.cluster
    monkeypatch.setattr(workers, "GRACE_SECONDS", 0)
    if message == "has gone away":
        after_the_first_slice(monkeypatch, lambda: (client.close(), cluster.close()))
    elif message == "has no workers":
        cluster.scale(0)
        wait_for(lambda: not client.nthreads())
    else:
        client.run(run_out_of_memory)
        wait_for(lambda: not cluster.scheduler.running)
    error = neuroevo(*SHORT, f"cluster.address={address}", "out=there").err
    assert error.count(message) == 1
    assert "Traceback" not in error
    assert not [each for each in caplog.records if each.name == "distributed.client"]
    assert_as_in_one_process(neuroevo)


def test_the_manuals_workers_have_no_memory_limit():
    from distributed.worker_memory import parse_memory_limit

    manual = Path(__file__).parents[2].joinpath("docs/sweeps.md").read_text("utf-8")
    limits = re.findall(r"dask worker (?:.*--memory-limit (\S+))?", manual)
    assert {parse_memory_limit(each or "auto", 1, 32, logger=None) for each in limits} == {None}


def test_a_killed_local_worker_is_replaced(neuroevo, monkeypatch):
    with monkeypatch.context() as inside:
        inside.setattr(runner, "workers", lambda *_: workers.local_processes(["0"]))
        others = set(multiprocessing.active_children())
        after_the_first_slice(
            inside, lambda: (set(multiprocessing.active_children()) - others).pop().kill()
        )
        assert "card 0 died" in neuroevo(*SHORT, "out=there").err
    assert_as_in_one_process(neuroevo)


def test_a_call_that_kills_every_worker_fails_alone():
    with closing(LocalProcesses(["7"])) as processes:
        fatal, other = (
            processes.submit(os._exit, 1),
            processes.submit(os.getenv, "CUDA_VISIBLE_DEVICES"),
        )
        with pytest.raises(UserError, match="died 3 times"):
            fatal.result()
        assert other.result() == "7"


@pytest.mark.parametrize("client", [2], indirect=True)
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


def test_workers_get_the_users_code_without_its_files(neuroevo, client, monkeypatch):
    Path("mine.py").write_text(MINE)
    Path("helpers.py").write_text("CENTRE = 0.5\n")
    Path("entropy.py").write_text(the_manuals_algorithm())
    monkeypatch.setattr(sys, "path", list(sys.path))
    for job in (BOWL, ("network=mine.Net", "loss=mine.pinball")):
        command = ("train", "-m", *job, "algorithm=entropy.CEM", "seed=0,1", "stop.generations=5")
        neuroevo(*command, f"cluster.address={client.scheduler.address}", f"out=there/{job[0]}")
        neuroevo(*command, f"out=here/{job[0]}")
        there, here = (result(f"{place}/{job[0]}/seed=1")["loss"] for place in ("there", "here"))
        assert there == pytest.approx(here, rel=1e-4)
    forget()
