import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED_MEMORY = 99 * 1024  # the least that a program may have on any card from sm_80 on

pytest.importorskip("triton")
pytestmark = pytest.mark.triton


@pytest.mark.parametrize("architecture", ["80", "90"], ids="sm_{}".format)
def test_every_kernel_compiles_and_fits_the_card(architecture, tmp_path):
    """One test, or each process that took a part of it would compile everything again."""
    compiling = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.cuda.compiler_report", architecture]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | compiling, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    launches = [json.loads(line) for line in done.stdout.splitlines()]

    source = "".join(path.read_text() for path in (ROOT / "neuroevo/backends/cuda").glob("*.py"))
    functions = re.split(r"^def ", source, flags=re.MULTILINE)
    kernels = {function.partition("(")[0] for function in functions if "program_id" in function}
    assert {launch["kernel"] for launch in launches} == kernels
    assert [launch for launch in launches if launch["spilled"]] == []
    assert {each["job"] for each in launches if each["rounds"]} == {"large, fast", "narrow, fast"}
    assert max(launch["shared"] for launch in launches) <= SHARED_MEMORY
    assert all(0 < launch["programs"] < 2**31 for launch in launches)
