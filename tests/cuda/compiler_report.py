"""Compile the kernels for a card that need not be there, and print ptxas's report as JSON.

    python -m tests.cuda.compiler_report 90

The backend runs on tensors that hold no data, so what compiles is what a real run would launch.
"""

import io
import json
import re
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from types import SimpleNamespace

import triton
from triton.backends.compiler import GPUTarget

from neuroevo.backends.cuda import FusedCuda
from neuroevo.bench.workloads import STANDARD, Workload
from neuroevo.formulas.crossovers import CROSSOVERS
from neuroevo.formulas.mutations import MUTATIONS
from neuroevo.state import STATISTICS, Population, map_tensors
from tests.reference import evolution, random_task

# With the standard workloads: every formula, and large networks for each kernel.
OTHERS = [
    ((10, 15, 1), "mse", {"activation": "relu"}),
    ((3, 2, 4), "cross_entropy", {"bias": False}),
    ((784, 512, 128, 10), "cross_entropy", {}),
    ((9, 64, 64, 64), "mae", {"activation": "relu", "output": "sigmoid"}),
    ((300, 128), "mse", {"bias": False}),
]


def one_generation(workload, loss="mse", network=None, validation=0, **ga):
    network = {"activation": workload.activation} | (network or {})
    task = random_task(workload.layers, workload.rows, loss=loss, network=network)
    pack = evolution(task, {"device": "cpu", "backend": "bmm"}, {"population": 2} | ga).pack
    runs, size = workload.runs, workload.population
    pack = map_tensors(lambda each: each.new_empty(runs, *each.shape[1:], device="meta"), pack)
    task = map_tensors(lambda each: each.to("meta"), task)
    empty = pack.progress.loss.new_empty
    FusedCuda(task._replace(validation=task.train) if validation else task).run_generations(
        pack.algorithm.operators._replace(population=size, children=size - 1),
        pack.algorithm.counts,
        pack.algorithm.rates,
        pack.runs,
        Population(empty(runs, size, workload.genes), empty(runs, size)),
        pack.progress,
        empty(runs, 1, len(STATISTICS)),
    )


def jobs():
    for name, workload in STANDARD.items():
        yield name, workload, {}
        axis = "runs" if workload.runs > 1 else "population"
        yield f"{name} x64", replace(workload, **{axis: 64 * getattr(workload, axis)}), {}
    for (sizes, loss, network), *rules in zip(OTHERS, CROSSOVERS, MUTATIONS, strict=True):
        options = dict(zip(("crossover", "mutation"), rules, strict=True))
        options |= {"loss": loss, "network": network, "validation": True}
        yield "-".join(map(str, sizes)), Workload("", sizes, "tanh", 1, 10, 50), options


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
                    "tf32": "tf32" in compiled.asm["ptx"],
                }
            )

        return launch

    triton.JITFunction.__getitem__ = compile_only
    for job, workload, options in jobs():  # noqa: B007
        one_generation(workload, **options)
    return lines


if __name__ == "__main__":
    for line in report(int(sys.argv[1])):
        print(json.dumps(line))
