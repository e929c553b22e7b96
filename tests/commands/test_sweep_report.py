import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy.stats import mannwhitneyu

from neuroevo.jobs.sweep.ranking import Setting
from neuroevo.jobs.sweep.report import p_value, seeds_needed
from tests.commands.running import QUICK


def setting(loss, seeds=20):
    return Setting(
        {}, [SimpleNamespace(score=loss + 1e-9 * seed, found=None) for seed in range(seeds)], ""
    )


@pytest.mark.parametrize(("gap", "is_real"), [(1e-6, False), (1e-3, True)])
def test_a_gap_within_rounding_is_no_lead(gap, is_real):
    assert (p_value(setting(1), setting(1 + gap), 2) < 0.05) == is_real


@pytest.mark.parametrize("settings", [2, 3, 4, 10, 300])
def test_the_seeds_that_are_asked_for_are_just_enough(settings):
    seeds, pairs = seeds_needed(settings), settings * (settings - 1) / 2
    enough, too_few = (
        mannwhitneyu(range(n), range(n, 2 * n), method="exact").pvalue * pairs
        for n in (seeds, seeds - 1)
    )
    assert enough < 0.05 <= too_few
    assert p_value(setting(1, seeds), setting(2, seeds), settings) == pytest.approx(enough)
    assert p_value(setting(1, seeds - 1), setting(2, seeds - 1), settings) is None


def test_too_few_seeds_are_not_called_luck(neuroevo):
    neuroevo("train", "-m", *QUICK, "seed=range(4)", "stop.generations=0,9,90", "out=sweep")
    neuroevo("report", "sweep")
    page = Path("sweep/report.html").read_text("utf-8")
    assert "at least 5 seeds" in page
    assert "may be luck" not in page
    assert "no validation rows" in page


BROKEN_NUMBERS = r"""() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode())
    for (const found of texts.currentNode.data.matchAll(/\d[\d.e+-]*\d|[a-z_]{4,}/g)) {
      const range = document.createRange();
      range.setStart(texts.currentNode, found.index);
      range.setEnd(texts.currentNode, found.index + found[0].length);
      if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(found[0]);
    }
  return broken;
}"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium")
def test_long_names_are_readable_at_any_width(neuroevo):
    playwright = pytest.importorskip("playwright.sync_api")
    swept = [
        "algorithm.mutation_rate=0.0123456789,1.25e-05",
        "algorithm.crossover_rate=choice(0.87654321)",
        "algorithm.start_range=[-0.123456789012,0.123456789012],[1e30,2e30]",
    ]
    neuroevo("train", "-m", *QUICK, "seed=range(4)", *swept, "out=sweep", status=1)
    neuroevo("report", "sweep")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(Path("sweep/report.html").absolute().as_uri())
        for width in (480, 800, 941, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate(BROKEN_NUMBERS) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator(".best .text").bounding_box()["width"] > 250
