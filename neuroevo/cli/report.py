"""usage: neuroevo report DIR [evaluations=N]

For a sweep's folder, write report.html. With evaluations=N, it ranks the jobs by what each had
found after that many. For the folder of one run or job, draw its plots.
"""

import re

from neuroevo.cli.options import parse
from neuroevo.errors import require
from neuroevo.jobs.folder import RESULT, SWEEP_MARKER, read_result
from neuroevo.problems.config import problem_class


def run(arguments: list[str]) -> None:
    (folder,), options = parse(arguments, __doc__, 1, ["evaluations"])
    budget = options.get("evaluations", "0").replace("_", "")
    require(re.fullmatch(r"\d+(e\d)?", budget), f"evaluations={budget} must be a whole number.")
    if (folder / SWEEP_MARKER).exists():
        from neuroevo.jobs.sweep.report import write_report

        print(f"Wrote {write_report(folder, int(float(budget)))}")
        return
    is_of_sales = any((folder / name).exists() for name in ("forecast.csv", "orders.csv"))
    if is_of_sales and (folder / RESULT).exists():
        report = folder / "report.html"
        require(report.exists(), f"{report} is gone. Repeat its command to write it.")
        print(f"The report is {report}")
        return
    result = read_result(folder) or {}
    require(
        result,
        f"{folder} holds neither a sweep nor a finished run. Give the out= folder of one.",
    )
    from neuroevo.jobs.recorder import draw_run

    images = draw_run(folder, problem_class(result.get("problem", "table")), result)
    print(f"Drew {', '.join(images)} in {folder}")
