"""Whole commands: the default job, and a large sweep on a device and on the CPU beside it."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import reporting
from benchmarks.processes import NEUROEVO, python
from benchmarks.sweeps.jobs import TARGET, arguments

WEEKS = 302  # as the pharmacy's sales have


def main() -> None:
    parser = reporting.arguments(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--jobs", type=int, default=4000)
    parser.add_argument("--population", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file, places = Path(folder, "sales.csv"), dict.fromkeys([args.device, "cpu"])
        sales = (
            200
            + 60 * np.sin(np.arange(WEEKS) / 8.3)
            + np.random.default_rng(0).normal(0, 40, WEEKS)
        )
        np.savetxt(file, sales, "%.1f", header=TARGET, comments="")
        for device in places:  # compiles the kernels
            python(*NEUROEVO, *arguments(file, 4, args.population), f"device={device}")
        python(*NEUROEVO, "train", f"device={args.device}")
        swept = (*NEUROEVO, *arguments(file, args.jobs, args.population))
        commands = {
            "default job": (*NEUROEVO, "train"),
            f"default job, {args.device}": (*NEUROEVO, "train", f"device={args.device}"),
        } | {f"sweep, {device}": (*swept, f"device={device}") for device in places}
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for name in [*commands] * args.rounds:
            seconds[name].append(python(*commands[name]).seconds)
            print(f"{name}: {seconds[name][-1]:.1f} s", flush=True)
            title = f"sweep-{args.jobs}x{args.population}"
            reporting.save(args.out, title, {"seconds": seconds}, device=args.device)
    medians = {name: median(own) for name, own in seconds.items()}
    sweep = medians[f"sweep, {args.device}"]
    reporting.show(
        ["", "seconds", f"the sweep on {args.device}, as a multiple"],
        [[name, own, sweep / own] for name, own in medians.items()],
    )


if __name__ == "__main__":
    main()
