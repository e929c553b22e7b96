"""Arguments as people type them, quoted so that Hydra's grammar reads what they meant."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from neuroevo.errors import require

_OVERRIDE = re.compile(r"~[\w./@]+|[+~]{0,2}[\w./@]+=.*", re.DOTALL)
_FLAG_WITH_A_VALUE = re.compile(r"--(cfg|package|info|config-(path|name|dir))|-(c[pnd]?|p|i)")
_FLAG = re.compile(r"-[hmr]|-sc|--(help|hydra-help|version|multirun|run|resolve|shell-completion)")
# Their values are names, even one that looks like a number: a column 1.10 is not 1.1.
_TAKES_NAMES = re.compile(
    r"file|warm_start|scheme|experiment|algorithm|columns\.\w+"
    r"|problem(\.(target|inputs|time|split_column))?"
)
_ALREADY_GRAMMAR = re.compile(r"""['"{]|\$\{|^(choice|range|glob|sort|shuffle)\(|^(null)?$""")


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Hydra's flags, and its overrides, the first of which holds FILE."""
    flags, overrides, files = [], [], []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        key, _, value = argument.partition("=")
        if _FLAG_WITH_A_VALUE.fullmatch(before):
            flags.append(argument)
        elif argument.startswith("-"):
            known = _FLAG.fullmatch(key) or _FLAG_WITH_A_VALUE.fullmatch(key)
            require(known, f"There is no flag {key}. Settings are key=value pairs: see --help.")
            flags.append(argument)
        elif key == "out":
            overrides.append(f"out={quoted(_folder(value))}")
        elif not _OVERRIDE.fullmatch(argument) or os.path.isfile(argument):  # noqa: PTH113
            files.append(argument)
        elif (_TAKES_NAMES.fullmatch(key) or not value.isascii()) and not _ALREADY_GRAMMAR.search(
            value
        ):
            overrides.append(f"{key}={_names(value)}")
        else:
            overrides.append(argument)
    require(
        len(files) <= 1,
        f"Expected one file and then key=value pairs, but got {' and '.join(files)}. Quote a name "
        "that has spaces, and put none around =. To sweep files, write -m file=a.csv,b.csv",
    )
    return flags, [f"file={quoted(file)}" for file in files] + overrides


def quoted(text: str) -> str:
    return QuotedString(without_interpolation(text), Quote.single).with_quotes()


def without_interpolation(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _names(value: str) -> str:
    """Each item of a list or a sweep in quotes, unless it is a plain word."""

    def item(found: re.Match[str]) -> str:
        name = found[0].strip()
        is_word = (
            name.isascii()
            and name.isidentifier()
            and name.lower() not in ("true", "false", "inf", "nan")
        )
        return name if is_word else quoted(name)

    return re.sub(r"[^,\[\]]+" if value.startswith("[") else r"[^,]+", item, value)


def _folder(typed: str) -> str:
    require(typed, "out= needs the name of a folder.")
    out = Path(typed).expanduser()
    for path in (out, *out.parents):
        require(not path.is_file(), f"{path} is a file, not a folder. Choose another out=.")
    return str(out)
