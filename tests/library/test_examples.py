import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_and_ends_on_a_small_error(path, capsys):
    if "sklearn" in path.read_text():
        pytest.importorskip("sklearn")
    runpy.run_path(str(path))
    assert float(capsys.readouterr().out.split()[-1]) < 0.1
