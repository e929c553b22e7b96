import numpy as np
import pytest

from neuroevo.cli import main
from tests.commands.running import Outcome


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def neuroevo(capsys):
    """Runs the command in this process, and checks its exit status."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        outcome = Outcome(*capsys.readouterr())
        assert (ended.value.code or 0) == status, outcome.err
        return outcome

    return run


@pytest.fixture
def sales(tmp_path):
    """Two years of weekly sales of two products, and a column of text."""
    rng, weeks = np.random.default_rng(0), np.arange(104)
    days = np.datetime64("2022-01-02") + 7 * weeks
    pills = 100 + 30 * np.sin(weeks / 2) + rng.normal(0, 3, 104)
    syrup = 0.2 * pills + rng.normal(0, 1, 104)
    rows = zip(days, pills, syrup, np.where(pills > 100, "=high", "low"), strict=True)
    path = tmp_path / "sales.csv"
    path.write_text(
        "week,pills,syrup,level\n" + "".join(f"{d},{p:.2f},{s:.2f},{v}\n" for d, p, s, v in rows)
    )
    return path
