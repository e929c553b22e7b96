"""Kill each command at random moments, repeat it, and compare with a run that was left alone."""

import csv
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import generated, reporting
from benchmarks.processes import NEUROEVO
from neuroevo.engine.snapshot import Snapshot


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--kills", type=int, default=34, help="per command")
    parser.add_argument("--commands", nargs="+", default=["train", "sweep", "forecast"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sales = generated.sales(Path(folder, "sales.csv"), 40, 72)
        often = "checkpoint_seconds=0"
        commands = {
            "train": ["train", "stop.generations=60000", often],
            "sweep": ["train", "-m", "network.hidden=2,3,4", "seed=range(40)", often],
            "forecast": ["forecast", sales],
        }
        rows = [
            [name, *survive(commands[name], Path(folder, name), args.kills)]
            for name in args.commands
        ]
    reporting.show(["command", "kills", "after work began", "runs finished"], rows)
    reporting.save(args.out, "kills", rows)


def survive(arguments: list[object], folder: Path, kills: int) -> tuple[int, int, int]:
    """Raises if a kill loses saved work, or if a resumed run ends differently."""

    def start(out: Path) -> subprocess.Popen[bytes]:
        command = [sys.executable, *NEUROEVO, *map(str, arguments), f"out={out}"]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    started = time.perf_counter()
    assert start(folder / "whole").wait() == 0
    seconds, expected = time.perf_counter() - started, outcome(folder / "whole")
    chance, killed, working, finished = random.Random(0), 0, 0, 0
    while True:
        out = folder / str(finished)
        before, process = saved_work(out), start(out)
        try:
            status = process.wait(chance.uniform(0.25, 1) * seconds if killed < kills else None)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            killed += 1
            working += any(out.rglob("run.json"))
            after = saved_work(out)
            assert all(after[path] >= generation for path, generation in before.items())
            continue
        assert status == 0
        assert outcome(out) == expected, f"{out} differs"
        finished += 1
        if killed >= kills:
            return killed, working, finished


def saved_work(out: Path) -> dict[Path, int]:
    return {path: Snapshot.load(path).generation for path in out.rglob("checkpoint.safetensors")}


def outcome(out: Path) -> dict[Path, object]:
    """Every model, table and result, less the timings."""
    found: dict[Path, object] = {}
    for path in out.rglob("*"):
        if path.name == "result.json":
            found[path.relative_to(out)] = json.loads(path.read_bytes()) | {"seconds": None}
        elif path.suffix == ".csv":
            rows = csv.DictReader(path.read_text("utf-8").splitlines())
            found[path.relative_to(out)] = [row | {"seconds": None} for row in rows]
        elif path.name == "model.safetensors":
            found[path.relative_to(out)] = path.read_bytes()
    return found


if __name__ == "__main__":
    main()
