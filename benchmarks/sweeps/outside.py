"""What a sweep's job costs outside evolution: its config, metrics and files, and the ranking.

The command runs once as it is. After that its packs are handed the snapshots of that first run in
place of evolving, so what is timed is all the rest. As a difference of two times, it would be lost
in the noise of the evolution's.
"""

import io
import tempfile
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks import reporting
from benchmarks.sweeps.jobs import FILE_HELP, arguments
from neuroevo.cli import main as neuroevo
from neuroevo.engine.runs import Run, follow
from neuroevo.engine.snapshot import Snapshot

FEW, MANY, TARGET_MS = 4, 1004, 1.2
_evolved: dict[Hashable, list[Snapshot]] = {}


def evolved_once(runs: Sequence[Run], _: Callable[[], object]) -> Iterator[list[Snapshot]]:
    if (key := (runs[0].settings, len(runs))) not in _evolved:
        (_evolved[key],) = follow(runs)
    yield _evolved[key]


def seconds(file: Path, jobs: int, parent: str) -> float:
    with redirect_stdout(io.StringIO()):
        out, started = tempfile.mkdtemp(dir=parent), time.perf_counter()
        try:
            neuroevo([*arguments(file, jobs), "device=cpu", f"out={out}"])
        except SystemExit as ending:
            if ending.code:
                raise
        return time.perf_counter() - started


def main() -> None:
    parser = reporting.arguments(__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help=FILE_HELP)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    # Nothing is deleted between rounds: ext4 is slow to make files where others have just been.
    with (
        tempfile.TemporaryDirectory() as parent,
        patch("neuroevo.jobs.sweep.workers.follow", evolved_once),
    ):
        rounds = [
            [seconds(args.file, jobs, parent) for jobs in (FEW, MANY)]
            for _ in range(args.rounds + 1)
        ]
    costs = [1e3 * (many - few) / (MANY - FEW) for few, many in rounds[1:]]
    reporting.show(
        ["ms per job", "Median", "Fastest", "Slowest", "Aim"],
        [["Outside evolution", median(costs), min(costs), max(costs), TARGET_MS]],
        name="sweep-outside",
    )
    reporting.save(args.out, "sweep-outside", {"ms_per_job": costs})


if __name__ == "__main__":
    main()
