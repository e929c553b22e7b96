"""Kill each command at random moments, repeat it, and compare with a run that was left alone.

The kills take turns between three stages, or most would fall while Python imports. Every attempt
must keep the work that the ones before it saved, and must not do that work again.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from benchmarks import reporting
from benchmarks.interfaces import generated
from benchmarks.processes import NEUROEVO
from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.folder import CHECKPOINT, CONFIG, RESULT
from neuroevo.problems import MODEL
from neuroevo.reports.event_files import EVENTS, event_files
from neuroevo.reports.events import TAGS
from neuroevo.storage import load_arrays

STAGES = ("starting", "evolving", "writing")
SIGNS = {"evolving": CONFIG, "writing": MODEL}  # a stage begins when such a file is written


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--kills", type=int, default=34, help="per command")
    parser.add_argument("--commands", nargs="+", default=["train", "sweep", "forecast"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sales = generated.sales(Path(folder, "sales.csv"), 300, 60)
        often, swept = "checkpoint_seconds=0", ["network.hidden=2,3", "seed=range(50)"]
        commands = {
            "train": ["train", "stop.generations=30000", often],
            "sweep": ["train", "-m", *swept, "stop.generations=300", often],
            "forecast": ["forecast", sales],
        }
        rows = [
            [name, *survive(commands[name], Path(folder, name), args.kills)]
            for name in args.commands
        ]
    header = ["command", *(f"kills while {stage}" for stage in STAGES)]
    header += ["kills with saved work at stake", "resumed runs, all equal"]
    reporting.show(header, rows)
    reporting.save(args.out, "kills", [dict(zip(header, row, strict=True)) for row in rows])


def survive(arguments: list[object], folder: Path, kills: int) -> list[int]:
    """Raises if a kill loses saved work, or if a resumed run ends differently."""
    attempt(arguments, folder / "compiling")
    lengths, _ = attempt(arguments, folder / "whole")
    expected = outcome(folder / "whole")
    chance, landed = random.Random(0), Counter(dict.fromkeys(STAGES, 0))
    at_stake = resumed = 0
    for number in count():
        out, earlier = folder / str(number), landed.total()
        for _ in range(min(chance.randint(2, 6), kills - earlier)):
            stage = min(chance.sample(STAGES, len(STAGES)), key=landed.__getitem__)
            reached, killed = attempt(arguments, out, stage, chance.random() * lengths[stage])
            if not killed:
                break
            landed[list(reached)[-1]] += 1
            at_stake += bool(SavedWork(out))
        if landed.total() > earlier:
            attempt(arguments, out)
            found = outcome(out)
            differing = [name for name in found | expected if found.get(name) != expected.get(name)]
            assert not differing, differing
            resumed += 1
        if landed.total() == kills:
            break
    return [*landed.values(), at_stake, resumed]


def attempt(
    arguments: list[object], out: Path, stage: str = "", delay: float = 0
) -> tuple[dict[str, float], bool]:
    """Run until `delay` seconds into `stage`. Gives each stage's length, and if it was killed."""
    before = SavedWork(out)
    signs = {name: written(out, sign) for name, sign in SIGNS.items()}
    command = [sys.executable, *NEUROEVO, *map(str, arguments), f"out={out}"]
    began, killed = {STAGES[0]: time.time()}, False
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not killed:
            time.sleep(0.01)
            before.require_no_refit()
            for name in STAGES[len(began) :]:
                if written(out, SIGNS[name]) != signs[name]:
                    began[name] = time.time()
            if killed := stage in began and time.time() > began[stage] + delay:
                process.kill()
    assert killed or process.returncode == 0
    last_write = max((path.stat().st_mtime for path in out.rglob("*")), default=0)
    ends = [*began.values(), last_write][1:]
    before.require_kept()
    lengths = {name: end - began[name] for name, end in zip(began, ends, strict=True)}
    return lengths, process.returncode != 0


def written(out: Path, name: str) -> dict[Path, int]:
    """When each file of that name was written, in `out` and in the folders in it."""
    return {path: path.stat().st_mtime_ns for path in [*out.glob(name), *out.glob(f"*/{name}")]}


class SavedWork:
    def __init__(self, out: Path) -> None:
        self._out = out
        self._generations = {
            path: Snapshot.load(path).generation for path in written(out, CHECKPOINT)
        }
        self._logs = set(out.rglob(f"{EVENTS}.*"))
        self._fits = written(out, "fit-*")
        finished = (path.parent for path in written(out, RESULT))
        self._finished = {
            file: file.stat().st_mtime_ns for folder in finished for file in folder.glob("[!.]*")
        }

    def __bool__(self) -> bool:
        return bool(self._generations or self._fits or self._finished)

    def require_no_refit(self) -> None:
        """To be checked as the attempt goes, since a finished forecast removes its fits."""
        for path, moment in self._fits.items():
            with suppress(FileNotFoundError):
                assert path.stat().st_mtime_ns == moment, f"{path} was fitted again"

    def require_kept(self) -> None:
        for path, moment in self._finished.items():
            assert path.stat().st_mtime_ns == moment, f"{path} was written again"
        for path in self._fits:
            assert path.exists() or (self._out / RESULT).exists(), f"{path} was removed too soon"
        for path, generation in self._generations.items():
            assert Snapshot.load(path).generation >= generation, f"{path} went back"
            for log in set(event_files(path.parent)) - self._logs:
                events = LegacyEventFileLoader(os.fspath(log)).Load()
                steps = (e.step for e in events if TAGS[0] in (v.tag for v in e.summary.value))
                assert next(steps, generation) >= generation, f"{log} repeats generations"


def outcome(out: Path) -> dict[Path, object]:
    """Every file and curve, less the timings and the folder's name."""
    paths = (path for path in out.rglob("*") if not path.name.startswith(EVENTS))
    return {path.relative_to(out): content(path, out) for path in [out, *paths]}


def content(path: Path, out: Path) -> object:
    if path.is_dir():
        log = EventAccumulator(os.fspath(path)).Reload()
        tags = (tag for tag in log.Tags()["scalars"] if not tag.startswith("speed"))
        return {tag: [(point.step, point.value) for point in log.Scalars(tag)] for tag in tags}
    if path.name == RESULT:
        return json.loads(path.read_bytes()) | {"seconds": None}
    if path.name == CHECKPOINT:
        return {name: array.tobytes() for name, array in load_arrays(path, "checkpoint")[0].items()}
    if path.suffix == ".csv":
        rows = csv.DictReader(path.read_text("utf-8").splitlines())
        return [row | {"seconds": None} for row in rows]
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            return {name: book.read(name) for name in book.namelist() if name.startswith("xl/")}
    return path.read_bytes().replace(os.fsencode(out), b"")


if __name__ == "__main__":
    main()
