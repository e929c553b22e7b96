"""usage: neuroevo report DIR

For a sweep's folder, write report.html. For the folder of one run or job, draw its plots.
"""

from neuroevo.cli.options import parse
from neuroevo.errors import require
from neuroevo.jobs.folder import RESULT, SWEEP_MARKER


def run(arguments: list[str]) -> None:
    (folder,), _ = parse(arguments, __doc__, 1, ())
    if (folder / SWEEP_MARKER).exists():
        from neuroevo.jobs.sweep.report import write_report

        print(f"Wrote {write_report(folder)}")
        return
    if (folder / "forecast.csv").exists() and (folder / RESULT).exists():
        report = folder / "report.html"
        require(report.exists(), f"{report} is gone. Repeat the forecast's command to write it.")
        print(f"The report is {report}")
        return
    require(
        (folder / RESULT).exists(),
        f"{folder} holds neither a sweep nor a finished run. Give the out= folder of one.",
    )
    from neuroevo.jobs.plotting import draw_run

    print(f"Drew {', '.join(draw_run(folder))} in {folder}")
