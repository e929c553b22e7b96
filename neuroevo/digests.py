"""Digests that tell the user's code and data from any other."""

import ast
import dis
import hashlib
import pickle
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from neuroevo.lazy import np
from neuroevo.own_code import NAMED, is_local, is_local_file, name_of

Digests = dict[int, tuple[Any, bytes]]  # by id, with the object, or another could get that id

_GENERATORS = ("Generator", "Random", "RandomState")
_DEEPEST = 100  # calls into nested objects, which is well within Python's limit
_written: Digests = {}


def digest_of(*things: Any) -> str:
    """Changes with their source, and with the values that a function reads.

    What came by a dotted name is known by its source alone, as each process builds it anew.
    """
    return _digest(things, {}).hex()


def state_of(*things: Any) -> str:
    """A digest that also changes with each draw from their generators, or from the global ones."""
    seen: Digests = {}
    digest = _digest(things, seen)
    generators = [each for each, _ in seen.values() if type(each).__name__ in _GENERATORS]
    return digest_of(digest, pickle.dumps((generators, random.getstate(), np.random.get_state())))


@contextmanager
def own_writes_ignored(*things: Any) -> Iterator[None]:
    """An object that changes meanwhile, such as a list of calls, keeps its digest from now on."""
    before: Digests = {}
    _digest(things, before)
    try:
        yield
    finally:
        after: Digests = {}
        _digest(things, after)
        for key in before.keys() & after.keys():
            is_code = isinstance(before[key][0], FunctionType | MethodType | partial | type)
            if before[key][1] != after[key][1] and not is_code:
                _written[key] = before[key]


def _digest(thing: Any, seen: Digests, depth: int = 0) -> bytes:
    if isinstance(thing, str | bytes | int | float | complex | range | Path | None):
        return repr(thing).encode()
    if isinstance(thing, tuple):
        parts = (_digest(each, seen, depth + 1) for each in thing)
        return hashlib.sha256(b"\0".join(parts)).digest()
    if id(thing) not in seen:
        seen[id(thing)] = (thing, b"")  # in case it holds itself
        contents = tuple(_contents(thing)) if depth < _DEEPEST else ()
        seen[id(thing)] = _written.get(id(thing)) or (thing, _digest(contents, seen, depth + 1))
    return seen[id(thing)][1]


def _contents(thing: Any) -> Iterator[Any]:
    if id(thing) in NAMED:
        yield (
            name_of(thing),
            NAMED[id(thing)][1],
            sys.modules.get(name_of(thing).rpartition(".")[0]),
        )
    elif hasattr(thing, "dtype") and hasattr(thing, "tolist") and not isinstance(thing, type):
        array = np.asarray(thing.numpy(force=True) if hasattr(thing, "detach") else thing)
        content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        yield hashlib.sha256(content).digest()
    elif isinstance(thing, ModuleType):
        yield _source_digest(thing) if is_local(thing) else None
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, tuple(thing.keywords.items()))
    elif isinstance(thing, MethodType | staticmethod | classmethod):
        yield from (thing.__func__, getattr(thing, "__self__", None))
    elif isinstance(thing, property):
        yield thing.fget
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_consts, thing.co_names
    elif isinstance(thing, FunctionType | type):
        yield thing.__qualname__
        home = sys.modules.get(thing.__module__)
        # A script also holds its settings, and a later stop there must not count as other code.
        in_script = home is None or home.__name__ == "__main__"
        yield None if in_script else home
        if isinstance(thing, type):
            members = vars(thing).items()
            own = (
                each for key, each in members if key[:2] != "__" or isinstance(each, FunctionType)
            )
            yield (*own, *thing.__bases__) if in_script or is_local(home) else None
        elif in_script or is_local(home):
            yield from _captured(thing)
    else:
        yield type(thing), _state(thing)


@cache
def _source_digest(module: ModuleType) -> str:
    """Of its file and the local files that it imports, as they were first seen."""
    file = Path(str(module.__file__))
    root = file.parents[module.__name__.count(".") + (file.stem == "__init__")]
    sources, waiting = dict[Path, bytes](), [file]
    while waiting:
        if (file := waiting.pop()) not in sources and file.suffix == ".py":
            sources[file] = file.read_bytes()
            waiting += _imported_files(file, ast.parse(sources[file]), root)
    return digest_of(*sources.values())


def _imported_files(file: Path, tree: ast.Module, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, parent = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                parts = [*filter(None, f"{parent}.{alias.name}".split("."))]
                for length in range(1, len(parts) + 1):
                    path = (file.parents[level - 1] if level else root).joinpath(*parts[:length])
                    loaded = None if level else sys.modules.get(".".join(parts[:length]))
                    places = (
                        f"{path}.py",
                        str(path / "__init__.py"),
                        getattr(loaded, "__file__", None),
                    )
                    yield from (Path(str(each)) for each in places if is_local_file(each))


def _captured(function: FunctionType) -> Iterator[Any]:
    """Its code and the values that it reads, but not the counters that it writes."""
    code, steps = function.__code__, list(_instructions(function.__code__))
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    values = {name: cell.cell_contents for name, cell in cells}
    names = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    values |= {name: function.__globals__.get(name) for name in names}
    yield code, function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
    yield from (value for name, value in values.items() if name not in written)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _state(thing: Any) -> Any:
    """What pickling would keep of an object. A generator's draws say nothing about a problem."""
    if type(thing).__name__ in _GENERATORS:
        return None
    if isinstance(thing, list | Mapping):
        return tuple(thing.items() if isinstance(thing, Mapping) else thing)
    if isinstance(thing, set | frozenset):
        return tuple(sorted(map(digest_of, thing)))
    try:
        parts = thing.__reduce_ex__(4)
    except Exception:  # an open file or a lock, say
        return None
    return tuple(tuple(each) if isinstance(each, Iterator) else each for each in parts)
