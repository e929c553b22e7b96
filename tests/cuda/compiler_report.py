"""Compile the kernels for a card that need not be there, and print ptxas's report as JSON.

    python -m tests.cuda.compiler_report 90

The backend runs on tensors that hold no data, so what compiles is what a real run would launch.
"""

import gc
import io
import json
import re
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from neuroevo import Network, Settings
from neuroevo.backends.cuda import FusedCuda
from neuroevo.bench.workloads import STANDARD, Workload
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.operators.perturbations import Perturbed, factor_places
from neuroevo.simulators import SIMULATORS
from neuroevo.simulators.dynamics import trace_simulator
from neuroevo.state import STATISTICS, Population, map_tensors
from neuroevo.tasks.episodes import PolicyInstance
from neuroevo.tasks.formulas import function_instance
from neuroevo.tasks.functions import Function
from tests.reference import evolution, random_task, with_rows
from tests.simulators.test_formulas import rastrigin

# With the standard workloads: every formula, and large networks for each kernel.
OTHERS = [
    ((10, 15, 1), "mse", {"activation": "relu"}),
    ((3, 2, 4), "accuracy", {"bias": False, "activation": "sine"}),
    ((784, 512, 128, 10), "cross_entropy", {}),
    ((9, 64, 64, 64), "mae", {"activation": "relu", "output": "sigmoid"}),
    ((300, 128), "mse", {"bias": False}),
    ((5, 1), "mse", {}),
]
LARGE = (784, 256, 256, 10)
DESCENTS = [
    ((48, 64, 18), "mae", {"activation": "relu"}, "adam"),
    ((12, 9, 3), "cross_entropy", {"activation": "gelu"}, "momentum"),
    (LARGE, "cross_entropy", {"activation": "relu"}, "adam"),
]
POLICIES = [("pendulum", [16]), ("swingup", [12]), ("lost_sales", [16]), ("swingup", [64, 64])]


def one_generation(workload, loss="mse", network=None, validation=0, task=None, **ga):
    network = {"activation": workload.activation} | (network or {})
    task = task or random_task(workload.layers, workload.rows, loss=loss, network=network)
    pack = evolution(task, {"device": "cpu", "backend": "bmm"}, {"population": 2} | ga).pack
    runs, size = workload.runs, workload.population
    pack = map_tensors(lambda each: each.new_empty(runs, *each.shape[1:], device="meta"), pack)
    task = map_tensors(lambda each: each.to("meta"), task)
    empty, breeding = pack.progress.champion.new_empty, pack.algorithm.breeding
    losses = pack.state.losses.new_empty
    breeding = breeding._replace(
        operators=breeding.operators._replace(population=size, children=size - 1)
    )
    FusedCuda(task.with_attributes(validation=task) if validation else task).ga_loop(breeding)(
        pack.runs,
        Population(empty(runs, size, workload.genes), losses(runs, size)),
        pack.progress,
        losses(runs, 1, len(STATISTICS)),
    )


def one_descent(sizes, loss, network, optimizer):
    task = random_task(sizes, 200, loss=loss, network=network)
    run = {"name": "hybrid", "population": 2, "elites": 2, "optimizer": optimizer}
    pack = evolution(task, {"device": "cpu", "backend": "bmm"}, run).pack
    task, pack = (map_tensors(lambda each: each.to("meta"), tree) for tree in (task, pack))
    backend, generation = FusedCuda(task), pack.progress.tally.generation
    backend.noise(pack.runs.seed, generation, 2, 3, "normal")
    backend.running(pack.progress.tally, pack.runs.limits)
    pack.algorithm.ask(pack.state, pack.generation(generation, backend))


def one_score(instance):
    task = instance.task([instance], Settings(), torch.device("meta"))
    index = torch.empty(1, dtype=torch.int64, device="meta")
    FusedCuda(task).score(torch.empty(1, 256, task.genes, device="meta"), index, index.int())


def one_minibatch(sizes, activation, fast):
    task = random_task(sizes, 300, loss="cross_entropy", network={"activation": activation})
    task = map_tensors(lambda each: each.to("meta"), with_rows(task, batch=256))
    backend = FusedCuda(task.with_fast_kernels() if fast else task)
    empty, index = task.patterns.inputs.new_empty, task.lengths
    backend.score(empty(1, 1024, task.genes), index, index.int())
    factors = empty(1, 512, 1, factor_places(task.layers)[-1])
    backend.score_perturbed(Perturbed(empty(1, 1, task.genes), factors), index, index.int())


def jobs():
    yield "large, full", partial(one_minibatch, LARGE, "relu", False)
    yield "large, fast", partial(one_minibatch, LARGE, "relu", True)
    yield "narrow, fast", partial(one_minibatch, (12, 9, 3), "tanh", True)
    for name, hidden in POLICIES:
        settings = Settings(network=Network(hidden=hidden))
        policy = PolicyInstance(trace_simulator(SIMULATORS[name]()), settings, 32)
        yield f"{name} {policy.topology}", partial(one_score, policy)
    yield "rastrigin", partial(one_score, function_instance(rastrigin, 30))
    for workload in (STANDARD["ar6"], STANDARD["large"]):  # with losses in float64
        own = Function([lambda x: x.sum(1)], workload.genes, torch.float32, torch.device("cpu"))
        yield f"function, as {workload.name}", partial(one_generation, workload, task=own)
    for name, workload in STANDARD.items():
        yield name, partial(one_generation, workload)
        axis = "runs" if workload.runs > 1 else "population"
        larger = replace(workload, **{axis: 64 * getattr(workload, axis)})
        yield f"{name} x64", partial(one_generation, larger)
    for (sizes, loss, network), *rules in zip(OTHERS, CROSSOVERS, MUTATIONS, strict=True):
        options = dict(zip(("crossover", "mutation"), rules, strict=True))
        options |= {"loss": loss, "network": network, "validation": True}
        if sizes == (10, 15, 1):
            options["bounds"] = (0, range(1, 182))
        workload = Workload("", sizes, "tanh", 1, 10, 50)
        yield "-".join(map(str, sizes)), partial(one_generation, workload, **options)
    for descent in DESCENTS:
        yield "-".join(map(str, descent[0])), partial(one_descent, *descent)


def report(architecture):
    triton.knobs.compilation.always_compile = triton.knobs.nvidia.dump_ptxas_log = True
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
    )
    triton.runtime.driver.set_active(driver)
    logs, lines = {}, []

    def compile_only(kernel, grid):
        def launch(*arguments, **options):
            with redirect_stdout(io.StringIO()) as log:
                compiled = kernel.warmup(*arguments, grid=grid, **options)
            log = logs.setdefault(compiled.hash, log.getvalue())
            lines.append(
                {
                    "job": job,
                    "kernel": compiled.name,
                    "programs": grid[0],
                    "registers": int(re.search(r"Used (\d+) registers", log)[1]),
                    "spilled": sum(map(int, re.findall(r"(\d+) bytes (?:spill|stack)", log))),
                    "shared": compiled.metadata.shared,
                    # Three passes keep float32's accuracy.
                    "rounds": bool(
                        re.search(r"Precision = tf32\b|xf16|tanh\.approx", compiled.asm["ttir"])
                    ),
                }
            )

        return launch

    triton.JITFunction.__getitem__ = compile_only
    for job, work in jobs():  # noqa: B007
        work()
    return lines


if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the command does
    for line in report(int(sys.argv[1])):
        print(json.dumps(line))
