"""The manual's tables are copied from stored results. Each follows `<!-- benchmark: NAME -->`."""

import json
import re
from pathlib import Path
from statistics import geometric_mean

from benchmarks.reporting import RESULTS, markdown, path_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TABLE = re.compile(r"^(<!-- benchmark: (\S+) -->\n)((?:\|.*\n)*)", re.MULTILINE)
FAMILIES = ("Networks on rows", "Functions", "Episodes", "Large networks")


def update() -> None:
    """Copy in the tables that were measured on this kind of CPU."""
    files = RESULTS.glob(path_for(RESULTS, "*").name)
    stored = [json.loads(file.read_text()) for file in sorted(files)]
    tables = {name: table for each in stored for name, table in each.get("tables", {}).items()}
    ratios = {family: ratio for each in stored for family, ratio in each.get("speed", {}).items()}
    if ratios.keys() >= set(FAMILIES):
        row = [ratios[family] for family in FAMILIES]
        header = ["", *FAMILIES, "Geometric mean"]
        tables["headline"] = markdown(header, [["Times as fast", *row, geometric_mean(row)]])
    for page in PAGES:
        page.write_text(TABLE.sub(lambda at: at[1] + tables.get(at[2], at[3]), page.read_text()))
