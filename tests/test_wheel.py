import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_runs_a_sweep_and_its_report_in_an_empty_folder(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    site, empty = tmp_path / "site", tmp_path / "empty"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    empty.mkdir()

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=empty, env=environment, text=True
        )

    assert python("-c", "from neuroevo.cli.hydra_app import CONF; print(CONF)").startswith(
        str(site)
    )
    sweep = ("experiment=ar6_c", "seed=0,1", "stop.generations=5", "backend=bmm", "out=sweep")
    assert "2 of 2 jobs finished" in python("-m", "neuroevo", "train", "-m", *sweep)
    assert "report.html" in python("-m", "neuroevo", "report", "sweep")
