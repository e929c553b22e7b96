import errno
import os
import signal
from pathlib import Path

import pytest

from neuroevo.jobs.folder import locked
from tests.commands.running import (
    QUICK,
    assert_same_run,
    checkpoint,
    contents,
    in_background,
    result,
    wait_for,
)

ENDLESS = (*QUICK, "stop.generations=2000000000", "out=run")
CHECKPOINT = Path("run/checkpoint.safetensors")


def assert_goes_on_exactly(neuroevo):
    later = f"stop.generations={checkpoint('run').generation + 1000}"
    neuroevo("train", *QUICK, later, "out=run")
    neuroevo("train", *QUICK, later, "out=whole")
    assert_same_run("run", "whole")


def test_a_later_stop_goes_on_exactly(neuroevo):
    neuroevo("train", *QUICK, "out=run")
    assert_goes_on_exactly(neuroevo)


def test_a_kill_just_before_the_result_logs_no_score_twice(neuroevo):
    neuroevo("train", *QUICK, "out=run")
    Path("run/result.json").unlink()
    for out in ("run", "whole"):
        neuroevo("train", *QUICK, f"out={out}")
    assert_same_run("run", "whole")


def test_a_killed_run_goes_on_exactly(neuroevo):
    with in_background("train", *ENDLESS, "checkpoint_seconds=0.3") as process:
        wait_for(CHECKPOINT.exists, process)
        (log,) = Path("run").glob("events*")
        size = log.stat().st_size
        wait_for(lambda: log.stat().st_size > size, process)  # curves past the checkpoint
    Path("run/.checkpoint.safetensors.123.partial").write_bytes(b"half")
    assert_goes_on_exactly(neuroevo)
    assert not list(Path("run").glob(".*.partial"))


@pytest.mark.skipif(os.name == "nt", reason="signals cannot be sent to one process there")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits(neuroevo, number):
    with in_background("train", *ENDLESS, "checkpoint_seconds=9999") as process:
        wait_for(
            lambda: any(log.stat().st_size > 5000 for log in Path().glob("run/events*")), process
        )
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert f"Saved at generation {checkpoint('run').generation}" in process.stderr.read()
    assert Path("run/model.safetensors").exists()
    assert_goes_on_exactly(neuroevo)


def test_a_finished_run_is_shown_again_and_not_touched(neuroevo):
    first, before = neuroevo("train", *QUICK, "out=run").out, contents("run")
    assert neuroevo("train", *QUICK, "out=run").out == first
    assert contents("run") == before


def test_missing_files_are_made_again_but_a_model_is_never_lost(neuroevo):
    neuroevo("train", *QUICK, "tensorboard=false", "out=run")
    Path("run/model.safetensors").unlink()
    for out in ("run", "whole"):
        neuroevo("train", *QUICK, f"out={out}")
    assert_same_run("run", "whole")
    CHECKPOINT.unlink()
    before = contents("run")
    assert (
        "cannot go on" in neuroevo("train", *QUICK, "stop.generations=3", "out=run", status=2).err
    )
    assert contents("run") == before


def test_a_run_can_change_backend(neuroevo):
    neuroevo("train", *QUICK, "backend=fused", "out=run")
    neuroevo("train", *QUICK, "backend=bmm", "stop.generations=25", "out=run")
    assert (result("run")["backend"], result("run")["evaluations"]) == ("bmm", 32 + 25 * 31)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["seed=1"], "seed=0, not 1"),
        (["network.hidden=[2]"], "network.hidden=auto, not"),
        (["problem.noise=2"], "problem.noise"),
        (["stop.generations=5"], "end it at 5"),
        (["stop.target=1e9"], "end it at 0"),
        (["-m", "seed=0,1"], "run.json"),
    ],
)
def test_another_run_in_a_used_folder_is_refused(neuroevo, change, message):
    neuroevo("train", *QUICK, "out=run")
    before = contents("run")
    assert message in neuroevo("train", *QUICK, *change, "out=run", status=2).err
    assert contents("run") == before


def test_other_data_in_a_used_folder_is_refused(neuroevo, sales):
    command = ("train", sales, "problem.target=syrup", *QUICK, "out=run")
    neuroevo(*command)
    sales.write_text(sales.read_text() + "2023-12-31,1,2,low\n")
    assert "other data" in neuroevo(*command, status=2).err


def test_a_users_own_files_are_never_overwritten(neuroevo):
    Path("predictions.csv").write_text("mine")
    assert "predictions.csv" in neuroevo("train", *QUICK, "out=.", status=2).err
    assert contents(".") == {Path("predictions.csv"): b"mine"}


def test_a_folder_in_use_is_refused(neuroevo):
    with locked(Path("run")):
        assert "Another neuroevo" in neuroevo("train", *QUICK, "out=run", status=2).err


def test_a_damaged_checkpoint_is_reported_and_kept(neuroevo):
    neuroevo("train", *QUICK, "out=run")
    CHECKPOINT.write_bytes(CHECKPOINT.read_bytes()[:-100])
    before = contents("run")
    assert "damaged" in neuroevo("train", *QUICK, "stop.generations=30", "out=run", status=2).err
    assert contents("run") == before


def test_a_full_disk_leaves_the_last_checkpoint_whole(neuroevo, monkeypatch):
    def full_after_the_config(descriptor):
        if not list(Path("run").glob(".config*")):
            raise OSError(errno.ENOSPC, "No space left on device")

    neuroevo("train", *QUICK, "out=run")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_after_the_config)
        assert (
            "No space" in neuroevo("train", *QUICK, "stop.generations=50", "out=run", status=1).err
        )
    assert checkpoint("run").generation == 20
    assert not list(Path("run").glob("*.partial"))
    assert_goes_on_exactly(neuroevo)


@pytest.mark.parametrize("name", ["model.safetensors", "predictions.csv"])
def test_a_finished_folder_whose_file_was_cut_short_is_written_again(neuroevo, name):
    neuroevo("train", *QUICK, "out=run")
    file, notes = Path("run", name), Path("run/.notes.1.partial")
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    notes.write_text("mine")
    Path(f"run/.{name}.1.partial").write_text("half")
    neuroevo("train", *QUICK, "out=run")
    assert file.read_bytes() == whole
    assert list(Path("run").glob(".*.partial")) == [notes]
