"""Files that earlier versions wrote. Never regenerate one: add a folder for a new version."""

import csv
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from neuroevo import Forecaster, Snapshot
from neuroevo.cli import main
from neuroevo.storage import VERSIONS, load_arrays, save_arrays


def samples(name):
    """Runs a test in a copy of each version's folder that holds `name`."""
    folders = sorted(path.parent for path in Path(__file__).parent.glob(f"v*/{name}"))
    return pytest.mark.parametrize("folder", folders, ids=lambda path: path.name)


@pytest.fixture(autouse=True)
def in_a_copy(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


def neuroevo(command):
    with pytest.raises(SystemExit) as ended:
        main(command.split())
    assert not ended.value.code


def column(text, name):
    return [float(row[name]) for row in csv.DictReader(io.StringIO(text))]


@samples("sweep")
def test_a_model_predicts_what_it_did(capsys):
    neuroevo("predict sweep/seed=0 sales.csv")
    stored = column(Path("sweep/seed=0/predictions.csv").read_text(), "predicted")
    assert column(capsys.readouterr().out, "predicted")[:-1] == pytest.approx(stored)


@samples("sweep")
def test_a_sweep_is_reported_and_its_checkpoints_go_on():
    before = json.loads(Path("sweep/seed=1/result.json").read_bytes())
    neuroevo("report sweep")
    assert "2 of 2 jobs finished" in Path("sweep/report.html").read_text("utf-8")
    neuroevo(f"{Path('sweep.txt').read_text()} stop.generations=6")
    after = json.loads(Path("sweep/seed=1/result.json").read_bytes())
    assert (before["generations"], after["generations"]) == (3, 6)
    assert after["validation_loss"] <= before["validation_loss"]


@samples("sweep")
def test_a_stored_run_is_not_taken_for_one_with_whole_genes(capsys):
    with pytest.raises(SystemExit):
        main([*Path("sweep.txt").read_text().split(), "algorithm.integers=true"])
    assert "algorithm.integers" in capsys.readouterr().err


@samples("own")
def test_a_model_with_a_traced_activation_predicts_without_its_code(capsys):
    neuroevo("predict own sales.csv")
    stored = column(Path("own/predictions.csv").read_text(), "predicted")
    assert column(capsys.readouterr().out, "predicted")[:-1] == pytest.approx(stored)


@samples("system")
def test_a_system_simulates_what_it_did(capsys):
    neuroevo("predict system system/plant.csv")
    stored = column(Path("system/simulated.csv").read_text(), "predicted")
    assert column(capsys.readouterr().out, "predicted") == pytest.approx(stored)


@samples("policy")
def test_a_policys_run_goes_on():
    before = Snapshot.load("policy/checkpoint.safetensors")
    assert before.outcome["loss"] == json.loads(Path("policy/result.json").read_bytes())["loss"]
    neuroevo(f"{Path('policy.txt').read_text()} stop.generations=6")
    after = Snapshot.load("policy/checkpoint.safetensors")
    assert (after.generation, after.history[:4].tolist()) == (6, before.history.tolist())


@samples("front")
@pytest.mark.parametrize("name", ["front", "archive"])
def test_a_front_and_an_archive_are_drawn_and_go_on(name):
    before = Snapshot.load(f"{name}/checkpoint.safetensors")
    stored = column(Path(name, f"{name}.csv").read_text(), "loss")
    assert sorted(before.outcome["set.losses"][:, 0]) == pytest.approx(stored)
    neuroevo(f"report {name}")
    assert Path(name, f"{name}.png").exists()
    neuroevo(f"{Path(f'{name}.txt').read_text()} stop.generations=6")
    after = Snapshot.load(f"{name}/checkpoint.safetensors")
    assert (after.generation, after.history[:4].tolist()) == (6, before.history.tolist())


@samples("forecaster.safetensors")
def test_a_forecaster_forecasts_what_it_did(folder, capsys):
    neuroevo("predict forecaster.safetensors sales.csv")
    now, stored = capsys.readouterr().out, Path("forecast.csv").read_text("utf-8-sig")
    allowed = 1e-4 if folder.name == f"v{VERSIONS['forecaster']}" else 0.05
    for name in ("forecast", "lo-80", "hi-80", "lo-95", "hi-95"):
        assert column(now, name) == pytest.approx(column(stored, name), rel=allowed)


@samples("forecaster.safetensors")
def test_a_forecaster_forecasts_with_each_of_its_stored_networks():
    arrays, facts = load_arrays("forecaster.safetensors", "forecaster")
    sales = pd.read_csv("sales.csv")
    before = Forecaster.load("forecaster.safetensors").predict(sales).forecast
    networks = [name for name in arrays if "networks" in name]
    assert len(networks) == 4
    for name in networks:
        save_arrays("changed", "forecaster", arrays | {name: 0 * arrays[name]}, facts)
        assert (Forecaster.load("changed").predict(sales).forecast != before).all()
