"""The user's own code, found by its dotted name.

Only a name from the command line or a config comes here, never one from a stored file.
"""

import sys
import sysconfig
import traceback
from functools import cache, partial
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from neuroevo.errors import UserError, require, suggest

_PACKAGE = Path(__file__).parent
NAMED: dict[int, tuple[Any, Any]] = {}  # by id: what a dotted name stood for, and its owner


def is_dotted(value: object) -> bool:
    return isinstance(value, str) and "." in value and all(map(str.isidentifier, value.split(".")))


def imported(key: str, name: Any) -> Any:
    """What a dotted name stands for, looked for in the current folder too. Code stays as it is."""
    if not isinstance(name, str | int | float | None):
        return name
    name = str(name)
    require(
        is_dotted(name) and not name.endswith(".py"),
        f"{key}={name} must be a dotted name, such as mine.thing for `thing` in the file mine.py.",
    )
    path, _, attribute = name.rpartition(".")
    owner = sys.modules.get(path) or _module(key, name, path)
    known = [each for each in vars(owner) if not each.startswith("_")]
    if not hasattr(owner, attribute):
        raise UserError(f"{key}={name}: {path} has no {attribute}. {suggest(attribute, known)}")
    thing = getattr(owner, attribute)
    NAMED[id(thing)] = (thing, owner)
    return thing


def name_of(thing: Any) -> str:
    thing = thing.func if isinstance(thing, partial) else thing
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}.{named.__qualname__}"


def local_modules() -> list[ModuleType]:
    """Those that have been imported and are not installed, so another machine lacks them."""
    return [module for module in list(sys.modules.values()) if is_local(module)]


def _module(key: str, name: str, path: str) -> Any:
    here, writes = str(Path.cwd()), sys.dont_write_bytecode
    sys.path.insert(0, here)
    sys.dont_write_bytecode = True  # which misses an edit of the same length in the same second
    invalidate_caches()
    try:
        return import_module(path)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{path}.".startswith(f"{missing}."):
            if missing == path and "." in path:  # it may be a class, with the name inside it
                return imported(key, path)
            raise UserError(
                f"{key}={name}: there is no {missing.replace('.', '/')}.py in {here}, and no such "
                "package is installed."
            ) from None
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.line]
        own = [each for each in frames if is_local_file(each.filename)]
        where = f" on line {own[-1].lineno} of {own[-1].filename}" if own else ""
        text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        raise UserError(f"{key}={name} could not be imported{where}. {text}") from error
    finally:
        sys.dont_write_bytecode = writes
        sys.path.remove(here)
        if here not in sys.path:
            sys.path.append(here)  # last, so that no file of the user's hides a library


def is_local(module: Any) -> bool:
    names = vars(module) if isinstance(module, ModuleType) else {}
    is_script = names.get("__name__") in ("__main__", "__mp_main__")
    return not is_script and is_local_file(names.get("__file__"))


def is_local_file(file: str | None) -> bool:
    return file is not None and not _is_installed(file) and Path(file).is_file()


@cache  # a sweep asks of every module, for each slice that it sends to a worker
def _is_installed(file: str) -> bool:
    libraries = (sysconfig.get_path("stdlib"), _PACKAGE, _PACKAGE.with_name("hydra_plugins"))
    in_site = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return in_site or any(Path(file).is_relative_to(str(each)) for each in libraries)
