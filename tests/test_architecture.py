import ast
from pathlib import Path

import neuroevo

PACKAGE = Path(neuroevo.__file__).parent
# A module may import from its own entry and from those before it.
LAYERS = """
errors lazy threads interrupts storage own_code digests state formulas simulators operators
algorithms settings networks tasks backends engine data reports problems jobs api demand bench cli
__main__
""".split()  # noqa: SIM905


def imports():
    for file in PACKAGE.rglob("*.py"):
        layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                yield layer, node.module.split(".")
            elif isinstance(node, ast.Import):
                yield from ((layer, alias.name.split(".")) for alias in node.names)


def test_imports_run_one_way():
    upward = {
        (layer, module[1])
        for layer, module in imports()
        if layer != "__init__" and module[0] == "neuroevo" and len(module) > 1
        if LAYERS.index(module[1]) > LAYERS.index(layer)
    }
    assert not upward


def test_hydra_lives_only_in_the_command_line():
    assert {layer for layer, module in imports() if module[0] in ("hydra", "omegaconf")} == {"cli"}


def test_the_engine_and_jobs_know_no_particular_task_or_algorithm():
    named = {".".join(module) for layer, module in imports() if layer in ("engine", "jobs")}
    general = {"neuroevo.algorithms.base", "neuroevo.algorithms.bounds", "neuroevo.problems.config"}
    kinds = ("neuroevo.tasks.", "neuroevo.algorithms.", "neuroevo.problems.")
    assert {name for name in named if name.startswith(kinds)} <= general
