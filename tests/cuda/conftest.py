import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

from neuroevo.backends import graphs


@pytest.fixture(
    params=[
        pytest.param("cpu", id="interpreter", marks=pytest.mark.triton),
        pytest.param("cuda", marks=pytest.mark.cuda),
    ]
)
def fused(request, monkeypatch):
    """Like `place`, but `backend=fused` is the Triton kernels on the CPU too."""
    pytest.importorskip("triton")
    if request.param == "cpu":
        if torch.cuda.is_available():
            pytest.skip("Triton is compiling for the card")
        from neuroevo.backends.cuda import FusedCuda

        monkeypatch.setattr("neuroevo.backends.cpu.sets.FusedCpuForSets", FusedCuda)
        monkeypatch.setattr("neuroevo.backends.cpu.FusedCpu", FusedCuda)
        spare_the_interpreter(monkeypatch)
    with np.errstate(all="ignore"), warnings.catch_warnings():  # NumPy runs the interpreter
        warnings.filterwarnings("ignore", module="triton")
        yield {"device": request.param, "backend": "fused"}


def spare_the_interpreter(monkeypatch):
    """Half of its time goes to two things that change nothing."""
    from triton.runtime.interpreter import InterpretedFunction, interpreter_builder

    # It looks for overflows even when, outside debugging, it would not report them.
    options = interpreter_builder.options
    options = replace(options, sanitize_overflow=options.debug)
    monkeypatch.setattr(interpreter_builder, "options", options)

    # It patches the language for each call in a kernel. Once per launch and module is enough.
    run, call, patched = InterpretedFunction.run, InterpretedFunction.__call__, set()

    def launch(kernel, *arguments, **keywords):
        patched.clear()
        patched.add(id(kernel.fn.__globals__))
        return run(kernel, *arguments, **keywords)

    def call_in_kernel(function, *arguments, **keywords):
        if id(function.fn.__globals__) in patched:
            return function.rewrite()(*arguments, **keywords)
        patched.add(id(function.fn.__globals__))
        return call(function, *arguments, **keywords)

    monkeypatch.setattr(InterpretedFunction, "run", launch)
    monkeypatch.setattr(InterpretedFunction, "__call__", call_in_kernel)


@pytest.fixture
def recordings(monkeypatch):
    """Graphs on the CPU. The stand-in repeats its work on the tensors that it was recorded with."""
    made = []

    def record(work, warm_up):
        warm_up()
        made.append(work)
        return work

    monkeypatch.setitem(graphs.RECORDERS, "cpu", record)
    return made
