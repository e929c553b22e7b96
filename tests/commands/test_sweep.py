import errno
import html
import os
import re
import shlex
import shutil
import signal
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback

from neuroevo.cli.hydra_app import CONF
from neuroevo.engine import packing, runs
from neuroevo.jobs.folder import JobFolder
from neuroevo.jobs.sweep import open_packs, runner, summary, workers, writers
from tests.commands.running import (
    QUICK,
    assert_same_run,
    contents,
    curve,
    in_background,
    result,
    rows,
    wait_for,
)

SWEEP = ("train", "-m", *QUICK)
# Three packs, each long enough to be interrupted.
LONG = (
    *SWEEP,
    "network.hidden=2,3,4",
    "seed=range(8)",
    "stop.generations=12000",
    "checkpoint_seconds=0",
)


def untimed(folder):
    return [row | {"seconds": ""} for row in rows(Path(folder, "results.csv"))]


def count_packs(monkeypatch):
    sizes, original = [], runner.OpenPack
    monkeypatch.setattr(runner, "OpenPack", lambda jobs: sizes.append(len(jobs)) or original(jobs))
    return sizes


def test_jobs_of_one_shape_are_one_pack_and_equal_runs_alone(neuroevo, sales, monkeypatch):
    sizes = count_packs(monkeypatch)
    sales.write_text(sales.read_text().replace(",100.38,", ",,"))  # pills gets fewer windows
    shared = (sales, "problem=series", "problem.lags=4", *QUICK, "backend=fused")
    swept = {
        "problem.target": "pills,syrup",
        "algorithm.elites": "1,4",
        "algorithm.tournament": "2,20",
        "stop.patience": "null,2",
        "algorithm.population": "32,33",
    }
    neuroevo("train", "-m", *shared, *map("=".join, swept.items()), "out=sweep")
    assert sizes == [16, 16]
    for index, row in list(enumerate(rows("sweep/results.csv")))[::3]:
        neuroevo("train", *shared, *(f"{key}={row[key]}" for key in swept), f"out={index}")
        assert_same_run(str(index), Path("sweep", row["job"]))
        assert float(row["test.mse"]) == result(str(index))["metrics"]["test"]["mse"]


@pytest.fixture
def forks(monkeypatch):
    """Even a small pack's files are written by other processes, whose ids are listed."""
    if sys.platform != "linux":
        pytest.skip("writers are forked on Linux only")
    started, fork = [], writers._fork
    monkeypatch.setattr(writers, "JOBS_PER_PROCESS", 2)
    monkeypatch.setattr(open_packs, "BATCH", 2)
    monkeypatch.setattr(writers, "thread_count", lambda: 3)
    monkeypatch.setattr(writers, "_fork", lambda jobs: started.append(fork(jobs)) or started[-1])
    return started


STAGGERED = (*SWEEP, "seed=0,1,2", "stop.generations=1,300", "network.hidden=2,3")


@pytest.mark.parametrize("death", [None, "claim", "finish"])
def test_other_processes_write_the_same_files_even_if_they_die(neuroevo, monkeypatch, forks, death):
    def dying(folder, *arguments):
        if os.getpid() != parent and folder.path.name.endswith("seed=2"):
            os.kill(os.getpid(), signal.SIGKILL)
        return original(folder, *arguments)

    if death:
        parent, original = os.getpid(), getattr(JobFolder, death)
        monkeypatch.setattr(JobFolder, death, dying)
    monkeypatch.setattr(runs, "LONGEST_SILENCE", 0)  # so that running jobs are recorded too
    monkeypatch.setattr(runs, "time", SimpleNamespace(monotonic=count().__next__))
    neuroevo(*STAGGERED, "checkpoint_seconds=0", "out=forked")
    assert len(forks) > 6
    monkeypatch.setattr(writers, "thread_count", lambda: 1)
    neuroevo(*STAGGERED, "out=here")
    assert untimed("forked") == untimed("here")
    for row in rows("here/results.csv"):
        assert_same_run(f"forked/{row['job']}", f"here/{row['job']}")


def test_a_writers_error_is_the_commands(neuroevo, monkeypatch, forks):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(JobFolder, "finish", full)
        assert "No space" in neuroevo(*STAGGERED, "out=sweep", status=1).err
    assert forks
    assert not any(map(psutil.pid_exists, forks))
    assert "12 of 12" in neuroevo(*STAGGERED, "out=sweep").out


def test_packs_are_sized_to_memory(neuroevo, monkeypatch):
    sizes = count_packs(monkeypatch)
    monkeypatch.setattr(packing, "CPU_PACK_BYTES", 250_000)
    neuroevo(*SWEEP, "seed=range(10)", "device=cpu", "out=sweep")
    assert sum(sizes) == 10
    assert 1 < max(sizes) < 10


@pytest.mark.parametrize(
    "overrides",
    [
        ["seed=range(2)", "algorithm.mutation_rate=1e-2,0.5"],
        ["experiment=ar6_a,ar6_c", "scheme=2,3", "algorithm.elites=2"],
        ["algorithm.elites=2,3", "scheme=2"],
        ["+tag=a,'b c'", "++note=1", "~algorithm.tournament"],
        ["network.hidden=[],[2,3],auto", "algorithm.bounds=[-9,9]"],
        ["seed=4,5", "problem.seed=${seed}", "algorithm.tournament=${algorithm.population},2"],
        ["network={bias:false},{output:tanh}", "network.bias=true,false"],
        ["network.bias=true,false", "network={bias:false}"],
        ["+i=1,2", "seed=${hydra:job.num}", "+name=${hydra:job.override_dirname}"],
        ["seed=1,2", "+folder=${hydra:runtime.output_dir}", "hydra.sweep.subdir=s${seed}"],
        ["seed=sort(3,1,2)"],
        ["scheme=glob(*)"],
    ],
    ids=" ".join,
)
def test_job_configs_equal_those_of_hydras_own_sweeper(neuroevo, overrides):
    def configs(folders):
        return [
            yaml.safe_load((each / "config.yaml").read_bytes()) | {"out": ""} for each in folders
        ]

    command = (*SWEEP, "stop.generations=0", "out=sweep", *overrides)
    neuroevo(*command)
    packed = configs(Path("sweep", row["job"]) for row in rows("sweep/results.csv"))
    Path("sweep").rename("packed")
    neuroevo(*command, "hydra/sweeper=basic")
    assert packed == configs(sorted(path for path in Path("sweep").iterdir() if path.is_dir()))


@pytest.mark.parametrize(
    "swept", ["glob(*)", "range(1,4)", "tag(old,choice(1,2,3))", "sort(3,1,2)", "1,'2',3"]
)
def test_a_group_whose_options_are_numbers_takes_any_sweep(neuroevo, swept):
    neuroevo(*SWEEP, f"scheme={swept}", "out=sweep")
    assert [row["scheme"] for row in rows("sweep/results.csv")] == ["1", "2", "3"]
    assert (
        yaml.safe_load(Path("sweep/scheme=1/config.yaml").read_bytes())["algorithm"]["elites"] == 0
    )


class Diary(Callback):
    def on_job_start(self, config, *, task_function, **_):
        self._note("start", config, callable(task_function))

    def on_job_end(self, config, job_return, **_):
        outcome = job_return.status.name == "COMPLETED" and job_return.return_value
        self._note("end", config, job_return.cfg.seed, list(job_return.overrides), outcome)

    def _note(self, event, config, *more):
        with Path("diary").open("a") as file:
            print(event, config.hydra.job.num, HydraConfig.get().job.num, *more, file=file)


def test_callbacks_hear_what_they_would_from_hydras_own_sweeper(neuroevo):
    def heard(*more, status=0):
        callback = f"+hydra.callbacks.diary._target_={__name__}.Diary"
        neuroevo(*SWEEP, callback, "seed=3,4", "out=sweep", *more, status=status)
        return sorted(Path("diary").rename("read").read_text().splitlines())

    packed = heard()
    assert len(packed) == 4
    assert heard() == packed
    Path("sweep").rename("packed")
    assert heard("hydra/sweeper=basic") == packed
    assert heard("algorithm.start_range=[1e30,2e30]", "out=bad", status=1)[0].endswith("False")


@pytest.mark.parametrize("override", ["hydra.job.chdir=true", "+hydra.job.env_set.COLOUR=red"])
def test_what_needs_a_process_per_job_is_refused(neuroevo, override):
    assert "hydra/sweeper=basic" in neuroevo(*SWEEP, "seed=0,1", override, status=2).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flag", "asks", "typed"),
    [
        ("--config-dir", "", ["-m", "seed=1,2", "out=sweep"]),
        ("--config-path", "", ["-m", "seed=1,2", "out=sweep"]),
        (
            "--config-dir",
            "out: sweep\nhydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2'}}}",
            [],
        ),
    ],
)
def test_the_winner_is_rerun_with_the_users_config(neuroevo, flag, asks, typed):
    shutil.copytree(CONF, "mine")
    Path("mine/my.yaml").write_text(f"defaults: [train, _self_]\nnetwork: {{hidden: 2}}\n{asks}")
    neuroevo("train", flag, Path("mine").absolute(), "--config-name", "my", *QUICK, *typed)
    neuroevo("report", "sweep")
    command = re.search("<pre>neuroevo (.*)</pre>", Path("sweep/report.html").read_text("utf-8"))
    assert command[1].endswith(" device=cpu")
    neuroevo(*shlex.split(html.unescape(command[1])))
    (winner,) = Path("outputs").iterdir()
    best = min(rows("sweep/results.csv"), key=lambda row: float(row["loss"]))
    assert_same_run(winner, Path("sweep", best["job"]))


def test_a_named_launcher_is_honoured(neuroevo):
    neuroevo(*SWEEP, "seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "out=stock")
    neuroevo(*SWEEP, "seed=0,1", "out=packed")
    assert_same_run("stock/1", "packed/seed=1")


def test_a_failed_job_is_recorded_and_the_others_finish(neuroevo):
    command = (*SWEEP, "algorithm.start_range=[-1,1],[1e30,2e30]", "seed=0,1", "out=sweep")
    for _ in range(2):
        assert "2 of 4 jobs failed" in neuroevo(*command, status=1).err
        table = rows("sweep/results.csv")
        assert [row["status"] for row in table] == ["ok", "ok", "failed", "failed"]
        assert "finite loss" in table[2]["error"]
    neuroevo("report", "sweep")
    assert "finite loss" in Path("sweep/report.html").read_text("utf-8")


def test_a_pack_that_crashes_spoils_no_other_and_is_tried_again(neuroevo, monkeypatch):
    def follow(runs, should_pause, original=workers.follow):
        if runs[0].instance.topology.sizes[1] == 2:
            raise MemoryError("no room")
        return original(runs, should_pause)

    command = (*SWEEP, "network.hidden=2,3", "out=sweep")
    with monkeypatch.context() as patch:
        patch.setattr(workers, "follow", follow)
        assert "no room" in neuroevo(*command, status=1).err
    assert "Traceback" in Path("sweep/network.hidden=2/error.txt").read_text()
    neuroevo(*command)
    assert [row["status"] for row in rows("sweep/results.csv")] == ["ok", "ok"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_sweep_finishes_without_redoing_work(neuroevo, number):
    with in_background(*LONG, "out=sweep") as process:
        wait_for(Path("sweep/network.hidden=3,seed=7/checkpoint.safetensors").exists, process)
        process.send_signal(number)
        process.wait(60)
    finished = contents("sweep/network.hidden=2,seed=0")
    assert not Path("sweep/network.hidden=4,seed=7/result.json").exists()
    neuroevo(*LONG, "out=sweep")
    neuroevo(*LONG, "out=whole")
    assert contents("sweep/network.hidden=2,seed=0") == finished
    assert untimed("sweep") == untimed("whole")
    assert_same_run("sweep/network.hidden=3,seed=7", "whole/network.hidden=3,seed=7")


def test_a_sweep_can_grow_or_stop_later_but_not_change(neuroevo):
    neuroevo(*SWEEP, "seed=0,1", "out=sweep")
    before = contents("sweep")
    for change in (["seed=0,1,2", "algorithm.elites=2"], ["seed=1,2"], ["problem.seed=0,1"]):
        assert "Nothing was changed" in neuroevo(*SWEEP, *change, "out=sweep", status=2).err
    assert "sweep.json" in neuroevo("train", "out=sweep", status=2).err
    assert contents("sweep") == before
    for out in ("sweep", "whole"):
        neuroevo(*SWEEP, "seed=0,1,2", "stop.generations=40", f"out={out}")
    assert untimed("sweep") == untimed("whole")


def test_users_text_stays_text_in_folders_tables_and_the_page(neuroevo):
    neuroevo(*SWEEP, "+tag='../up','=1+1','<b>x</b>'", "loss=mse,mae", "out=sweep")
    table = rows("sweep/results.csv")
    assert [row["tag"] for row in table[::2]] == ["../up", "'=1+1", "<b>x</b>"]
    assert [row["config.loss"] for row in table[:2]] == ["mse", "mae"]
    assert (
        len(list(Path().glob("sweep/*/result.json"))) == len(list(Path().rglob("result.json"))) == 6
    )
    neuroevo("report", "sweep")
    page = Path("sweep/report.html").read_text("utf-8")
    assert "<b>x" not in page
    assert page.count("by loss") == 2  # a ranking for each loss


def test_the_report_tells_a_real_lead_from_luck_and_reruns_the_winner(neuroevo, sales):
    def report(out, swept):
        series = (sales, "problem=series", "problem.target=pills", "start=random")
        ranking = neuroevo(*SWEEP, *series, "seed=range(8)", swept, f"out={out}").out
        neuroevo("report", out)
        return ranking, Path(out, "report.html").read_text("utf-8")

    assert "cannot be told apart" in report("alike", "algorithm.mutation_rate=0.03,0.031")[1]
    ranking, page = report("unlike", "stop.generations=0,60")
    assert "better than every other setting" in page
    assert ranking.splitlines()[1].startswith("stop.generations=60")
    neuroevo(
        *shlex.split(html.unescape(re.search("<pre>neuroevo (.*)</pre>", page)[1])), "out=winner"
    )
    best = min(float(row["validation_loss"]) for row in rows("unlike/results.csv"))
    assert result("winner")["validation_loss"] == best


@pytest.mark.parametrize(
    ("swept", "count"),
    [
        (["problem=series", "problem.target=pills", "problem.lags=2,30"], 1),
        (["problem.target=pills", "scaling=standard,range", "problem.seed=0,1"], 1),
        (["problem.target=pills", "problem.validation=0.1,0.3", "network.hidden=2,3"], 2),
        (["problem.target=[pills,syrup]", "scaling=standard,range"], 2),
        (["problem.target=level", "network.output=identity,sigmoid"], 2),
    ],
)
def test_only_losses_that_compare_are_ranked_together(neuroevo, sales, swept, count):
    assert neuroevo(*SWEEP, sales, *swept).out.count("median validation loss") == count


def test_the_order_of_arguments_and_a_missing_checkpoint_do_no_harm(neuroevo):
    neuroevo(*SWEEP, "seed=0,1", "algorithm.elites=1,2", "out=sweep")
    for path in Path("sweep").glob("*elites=1*/checkpoint.safetensors"):
        path.unlink()
    assert "4 of 4" in neuroevo(*SWEEP, "algorithm.elites=1,2", "seed=0,1", "out=sweep").out
    neuroevo("report", "sweep")


def test_predict_asks_for_one_job_of_a_sweep(neuroevo, sales):
    neuroevo("train", "-m", "seed=0,1", *QUICK, "out=sweep")
    assert "one of its jobs" in neuroevo("predict", "sweep", sales, status=2).err


def test_a_jobs_plots_are_drawn_on_request(neuroevo):
    neuroevo("train", "-m", "stop.generations=5", "seed=0,1", "out=sweep")
    assert not list(Path().rglob("*.png"))
    neuroevo("report", "sweep/seed=1")
    assert len(list(Path().rglob("*.png"))) == 3


def test_a_large_sweep_has_one_summary_run_per_setting(neuroevo, monkeypatch):
    monkeypatch.setattr(summary, "LARGE", 6)
    for _ in range(2):
        neuroevo(*SWEEP, "algorithm.elites=1,2", "seed=0,1,2", "out=sweep")
    seeds = zip(*(curve(f"sweep/algorithm.elites=2,seed={seed}") for seed in range(3)), strict=True)
    assert curve("sweep/summary/algorithm.elites=2") == [sorted(points)[1] for points in seeds]


def test_a_process_per_card_gives_the_same_results(neuroevo, monkeypatch):
    command = (*SWEEP, "seed=range(6)", "device=cpu")
    neuroevo(*command, "out=here")
    monkeypatch.setattr(runner, "workers", lambda *_: workers.local_processes(["0", "1"]))
    monkeypatch.setattr(workers, "SLICE_SECONDS", 0)
    neuroevo(*command, "out=there")
    assert untimed("there") == untimed("here")
    assert_same_run("there/seed=5", "here/seed=5")
