"""The hardware and software behind a measurement."""

import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch


def describe(packages: Iterable[str] = ()) -> dict[str, Any]:
    return {
        "cpu": _cpu_name(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "gpus": [torch.cuda.get_device_name(card) for card in range(torch.cuda.device_count())],
        "python": platform.python_version(),
        "packages": {name: version(name) for name in ("torch", "numba", *packages)},
    }


def headline(machine: dict[str, Any]) -> str:
    cpu = f"{machine['cpu']}, {machine['threads']} threads, {machine['instructions']}"
    return f"{cpu}; {', '.join(machine['gpus']) or 'no GPU, so the CPU alone is measured'}"


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return found[1] if found else platform.processor() or platform.machine()
