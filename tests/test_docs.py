"""The manual's commands and Python run, its keys and limits are the code's, and its links work."""

import re
import runpy
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import yaml

from neuroevo.algorithms import ALGORITHMS
from neuroevo.cli import main
from neuroevo.cli.algorithm_group import algorithm_config
from neuroevo.jobs.job import flattened

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
CONFIGURATION = ROOT / "docs" / "configuration.md"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def words_of(script):
    return [shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines()]


def commands(page):
    words = words_of("".join(blocks(page, "sh")))
    return [each[1:] for each in words if each[:1] in (["neuroevo"], ["scripts/run"])]


def run(arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    assert not ended.value.code, arguments


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.name)
def test_a_guide_runs_in_order_from_nothing(guide, monkeypatch):
    names = {"__name__": "__main__"}
    found = re.findall(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", guide.read_text("utf-8"), re.DOTALL)
    for file, language, text in found:
        if file:
            Path(file).write_text(text)
            monkeypatch.syspath_prepend(Path.cwd())
        elif language == "python":
            exec(compile(text, guide.name, "exec"), names)
        for program, *arguments in words_of(text) if language == "sh" else ():
            if program == "neuroevo":
                run(arguments)
            elif program == "python":
                runpy.run_path(*arguments, run_name="__main__")
            else:
                assert program in ("cat", "head", "tail")
                assert Path(arguments[-1]).read_bytes()


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_commands_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    for name, source in re.findall(
        r"`(\w+\.py)`:\n\n```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL
    ):
        Path(name).write_text(source)
    for arguments in commands(page):
        run(arguments)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_runs(page):
    months = pd.date_range("2021-01-01", periods=30, freq="MS")
    the_readers_own = {"sales": pd.DataFrame({"unique_id": "a", "ds": months, "y": months.month})}
    the_readers_own["__name__"] = "__main__"
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), the_readers_own)


def test_an_experiment_of_ones_own_is_found(capsys):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/deep.yaml").write_text(*blocks(CONFIGURATION, "yaml"))
    run(["train", "--config-dir", "mine", "experiment=deep", "--cfg", "job"])
    assert yaml.safe_load(capsys.readouterr().out)["algorithm"]["population"] == 512


def test_the_manual_has_every_key_and_its_default():
    stated, actual = {}, {}
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    of_defaults = r"^\|[^|]*\| `[^\n]* Meaning \|\n(?:\|.*\n)+"
    for table in re.findall(of_defaults, text, re.MULTILINE):
        header, _, *rows = ([c.strip(" `") for c in r.split("|")] for r in table.splitlines())
        for _, key, *defaults, _meaning, _ in rows:
            for config, default in zip(header[2:-2], defaults, strict=True):
                if default not in ("", "{}"):
                    stated[config, key] = yaml.safe_load(default)
    files = [ROOT / f"conf/{command}.yaml" for command in ("train", "forecast", "order")]
    files += ROOT.glob("conf/problem/*")
    configs = {file.stem: yaml.safe_load(file.read_bytes()) for file in files}
    configs |= {name: algorithm_config(name) for name in ALGORITHMS}
    for name, config in configs.items():
        for key, default in flattened(config.get("problem", config)).items():
            if key.split(".")[0] not in ("name", "defaults", "hydra"):
                actual[name, key] = "outputs/DATE_TIME" if key == "out" else default
    # The page on `order` refers to `forecast` for the keys that they share.
    shared = [key for name, key in actual if name == "order" and ("forecast", key) in stated]
    assert {("order", key): stated["forecast", key] for key in shared} | stated == actual


def test_the_limits_page_has_every_count_that_the_code_limits():
    stated = re.findall(r"\| ([\d,]+) \|", (ROOT / "docs" / "limits.md").read_text("utf-8"))
    limits = {}
    for file in (ROOT / "neuroevo").rglob("*.py"):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        if module.split(".")[1] not in ("backends", "__main__"):
            for name in re.findall(r"\bMAX_\w+(?<!BYTES)\b", file.read_text("utf-8")):
                limits[module, name] = getattr(import_module(module), name)
    counts = {place: f"{limit:,}" for place, limit in limits.items() if isinstance(limit, int)}
    assert not {place for place, count in counts.items() if count not in stated}
    assert len(counts) > 10


@pytest.mark.parametrize("page", PAGES + GUIDES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
