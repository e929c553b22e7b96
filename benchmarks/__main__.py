"""Run every benchmark that the manual quotes, and write its tables into the manual."""

import argparse
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks import manual

SUBJECTS = (
    *("rows", "functions", "episodes", "large"),
    *("sets", "sweeps", "systems", "demand", "interfaces"),
)


def commands() -> list[str]:
    return [
        f"{subject}.{line}"
        for subject in SUBJECTS
        for line in import_module(f"benchmarks.{subject}").PUBLISHED
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="such as rows, or rows.cliffs")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the public data sets")
    parser.add_argument("--stored", action="store_true", help="run nothing: use the last results")
    args = parser.parse_args()
    chosen = [name for name in commands() if name.startswith(tuple(args.only))]
    if not chosen:
        parser.error("choose from\n" + "\n".join(commands()))
    failed = []
    for name in [] if args.stored else chosen:
        print(f"== {name}", flush=True)
        words = [word.format(data=args.data) for word in f"benchmarks.{name}".split()]
        started = time.monotonic()
        failed += [name] * bool(subprocess.run([sys.executable, "-m", *words]).returncode)
        print(f"== {time.monotonic() - started:.0f} s\n", flush=True)
    manual.update()
    sys.exit(f"These failed, and keep their old figures: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
