"""`key=value` arguments of the commands that are not Hydra applications."""

from collections.abc import Collection, Sequence
from pathlib import Path

from neuroevo.errors import require, suggest


def parse(
    arguments: Sequence[str], usage: str, paths: int, keys: Collection[str]
) -> tuple[list[Path], dict[str, str]]:
    """`paths` paths, and then options with these `keys`. On --help, prints `usage` and exits."""
    if {"-h", "--help"} & set(arguments):
        print(usage)
        raise SystemExit(0)
    positional, options = [], {}
    for argument in arguments:
        key, is_pair, value = argument.partition("=")
        if (
            is_pair
            and key.replace(".", "").isidentifier()
            and (key in keys or not Path(argument).exists())
        ):
            require(key in keys, f"There is no setting {key}. {suggest(key, keys)}")
            require(value, f"{key}= needs a value.")
            options[key] = value
        else:
            positional.append(Path(argument).expanduser())
    require(len(positional) == paths, usage.splitlines()[0])
    return positional, options
