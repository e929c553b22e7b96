"""The `neuroevo` command. Hydra lives only here; plain dataclasses go inward."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from neuroevo.errors import UserError, WorkFailedError, require, suggest
from neuroevo.interrupts import Interrupted

COMMANDS = {
    "train": ("[FILE] [key=value ...] [-m]", "evolve a network or minimise a function; -m sweeps"),
    "forecast": ("FILE [key=value ...] [-m]", "forecast every product in a file of sales"),
    "order": ("FILE stock=FILE [key=value ...]", "list what to order, from sales and stock"),
    "predict": ("RUN_DIR FILE [out=...]", "apply a trained model to a file"),
    "report": ("DIR", "write a sweep's report, or draw a run's plots"),
    "bench": ("[key=value ...]", "measure each device and backend on this machine"),
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Libraries make a million lasting objects, and searching them for cycles slows a short run.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' names and CSV, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except BrokenPipeError:  # as from `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except UserError as error:
        _fail(str(error), 2)
    except WorkFailedError as error:
        _fail(str(error), 1)
    except Interrupted as interruption:
        _fail(str(interruption), 128 + interruption.signal)
    except KeyboardInterrupt:
        _fail("Interrupted.", 130)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        _fail(f"{error.strerror or error}{where}. Put that right and repeat the command.", 1)
    sys.exit(0)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would report its objects as leaks
        gc.freeze()


def _dispatch(arguments: list[str]) -> None:
    command, *rest = arguments or ["--help"]
    if command in ("-h", "--help", "help"):
        for name, (usage, purpose) in COMMANDS.items():
            print(f"neuroevo {f'{name} {usage}':<38} {purpose}")
        print("\nneuroevo COMMAND --help says more.")
    elif command == "--version":
        print(import_module("importlib.metadata").version("neuroevo"))
    else:
        require(command in COMMANDS, f"There is no command {command}. {suggest(command, COMMANDS)}")
        import_module(f"neuroevo.cli.{command}").run(rest)


def _fail(message: str, status: int) -> NoReturn:
    print(f"neuroevo: {message}", file=sys.stderr)
    sys.exit(status)
