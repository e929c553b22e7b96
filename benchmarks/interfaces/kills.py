"""Kill each command at random moments, repeat it, and compare with a run that was left alone.

The kills take turns between three stages, or most would fall while Python imports. Every attempt
must keep the work that the ones before it saved, and must not do that work again.
"""

import csv
import json
import logging
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from benchmarks import reporting
from benchmarks.interfaces import generated
from benchmarks.processes import IMPORTABLE, NEUROEVO, on_each_core
from neuroevo.demand.output.order_files import ORDER_FILES
from neuroevo.engine.snapshot import Snapshot
from neuroevo.jobs.folder import CHECKPOINT, CONFIG, RESULT
from neuroevo.problems import MODEL
from neuroevo.problems.functions import GENOME
from neuroevo.reports.event_files import EVENTS, event_files
from neuroevo.reports.events import TAGS
from neuroevo.storage import load_arrays

STAGES = ("starting", "evolving", "writing")
# A stage begins when such a file is written.
SIGNS = {"evolving": [CONFIG], "writing": [MODEL, GENOME, ORDER_FILES[0]]}
OWN, OFTEN = "benchmarks.interfaces.own", "checkpoint_seconds=0"
FUNCTION = f"train {OFTEN} problem.genes=10 algorithm.bounds=[-5,5] problem.function={OWN}"
COMMANDS = {  # the slowest first
    "order": "order sales.csv stock=stock.csv",
    "forecast": "forecast sales.csv",
    "sweep": f"train -m {OFTEN} network.hidden=2,3 seed=range(30) stop.generations=300",
    "simulator": f"train {OFTEN} problem.simulator={OWN}.Heater stop.generations=1500",
    "archive": f"{FUNCTION}.arm algorithm=cma_mae algorithm.measures=[[-1,1],[-1,1]] "
    "algorithm.reference=250 stop.generations=8000",
    "front": f"{FUNCTION}.conflicting algorithm=nsga2 stop.generations=5000",
    "restarts": f"{FUNCTION}.rippled algorithm=cmaes algorithm.restarts=9 stop.evaluations=3e6",
    "function": f"{FUNCTION}.measured stop.generations=2000",
    "network": f"train {OFTEN} stop.generations=30000",
}


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--kills", type=int, default=17, help="per command")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        generated.sales(Path(folder, "sales.csv"), 40, 48)
        generated.stock(Path(folder, "stock.csv"), 40)
        found = on_each_core(partial(survive, Path(folder), args.kills), args.commands)
    rows = [[name, *counts] for name, counts in zip(args.commands, found, strict=True)]
    rows.append(["**All**", *map(sum, zip(*found, strict=True))])
    header = ["", "Kills", *(f"While {stage}" for stage in STAGES)]
    header += ["With saved work at stake", "Resumed runs, all equal"]
    reporting.show(header, rows, name="kills")
    reporting.save(args.out, "kills", [dict(zip(header, row, strict=True)) for row in rows])


def survive(folder: Path, kills: int, name: str) -> list[int]:
    """Raises if a kill loses saved work, or if a resumed run ends differently."""
    logging.getLogger("tensorboard").setLevel(logging.ERROR)  # it tells of each resumed curve
    arguments, outs = COMMANDS[name].split(), (folder / f"{name}-{number}" for number in count())
    attempt(arguments, next(outs))  # which may compile
    lengths, _ = attempt(arguments, whole := next(outs))
    expected = outcome(whole)
    chance, landed = random.Random(name), Counter(dict.fromkeys(STAGES, 0))
    at_stake = resumed = 0
    while (earlier := landed.total()) < kills:
        out, killed = next(outs), True
        turns = min(chance.randint(3, 7), kills - earlier)
        for turn in range(turns):
            # Once a run is writing, it has no generations left to lose.
            stages = STAGES if turn >= 2 * turns // 3 else STAGES[:-1]
            stage = min(chance.sample(stages, len(stages)), key=landed.__getitem__)
            reached, killed = attempt(arguments, out, stage, chance.random() * lengths[stage])
            if not killed:
                break
            landed[list(reached)[-1]] += 1
            at_stake += bool(SavedWork(out))
        if killed:
            attempt(arguments, out)
        found = outcome(out)
        differing = [file for file in found | expected if found.get(file) != expected.get(file)]
        assert not differing, (name, differing)
        resumed += landed.total() > earlier
    return [kills, *landed.values(), at_stake, resumed]


def attempt(
    arguments: list[str], out: Path, stage: str = "", delay: float = 0
) -> tuple[dict[str, float], bool]:
    """Run until `delay` seconds into `stage`. Gives each stage's length, and if it was killed."""
    before = SavedWork(out)
    signs = {name: written(out, *sign) for name, sign in SIGNS.items()}
    command = [sys.executable, *NEUROEVO, *arguments, f"out={out}"]
    began, killed = {STAGES[0]: time.time()}, False
    place = {"cwd": out.parent, "env": os.environ | IMPORTABLE}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **place) as process:
        while process.poll() is None and not killed:
            time.sleep(0.01)
            before.require_no_refit()
            for name in STAGES[len(began) :][:1]:
                if written(out, *SIGNS[name]) != signs[name]:
                    began[name] = time.time()
            if killed := stage in began and time.time() > began[stage] + delay:
                process.kill()
    assert killed or process.returncode == 0
    last_write = max((path.stat().st_mtime for path in out.rglob("*")), default=0)
    ends = [*began.values(), last_write][1:]
    before.require_kept()
    lengths = {name: end - began[name] for name, end in zip(began, ends, strict=True)}
    return lengths, process.returncode != 0


def written(out: Path, *names: str) -> dict[Path, int]:
    """When each file of those names was written, in `out` and in the folders in it."""
    paths = (path for name in names for path in [*out.glob(name), *out.glob(f"*/{name}")])
    return {path: path.stat().st_mtime_ns for path in paths}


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
