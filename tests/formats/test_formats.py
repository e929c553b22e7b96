"""Files that earlier versions wrote. Never regenerate one: add a folder for a new version."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from neuroevo.cli import main

VERSIONS = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name, autouse=True)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))


def neuroevo(command):
    with pytest.raises(SystemExit) as ended:
        main(command.split())
    assert not ended.value.code


def column(text, name):
    return [float(row[name]) for row in csv.DictReader(io.StringIO(text))]


def test_a_model_predicts_what_it_did(capsys):
    neuroevo("predict sweep/seed=0 sales.csv")
    stored = column(Path("sweep/seed=0/predictions.csv").read_text(), "predicted")
    assert column(capsys.readouterr().out, "predicted")[:-1] == pytest.approx(stored)


def test_a_sweep_is_reported_and_its_checkpoints_go_on():
    before = json.loads(Path("sweep/seed=1/result.json").read_bytes())
    neuroevo("report sweep")
    assert "2 of 2 jobs finished" in Path("sweep/report.html").read_text("utf-8")
    neuroevo(f"{Path('sweep.txt').read_text()} stop.generations=6")
    after = json.loads(Path("sweep/seed=1/result.json").read_bytes())
    assert (before["generations"], after["generations"]) == (3, 6)
    assert after["validation_loss"] <= before["validation_loss"]


def test_a_forecaster_forecasts_what_it_did(capsys):
    neuroevo("predict forecaster.safetensors sales.csv")
    now, stored = capsys.readouterr().out, Path("forecast.csv").read_text("utf-8-sig")
    for name in ("forecast", "lo-80", "hi-95"):
        assert column(now, name) == pytest.approx(column(stored, name), rel=1e-4)
