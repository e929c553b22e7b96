"""Arguments as people type them, quoted so that Hydra's grammar reads what they meant."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from neuroevo.errors import require

_OVERRIDE = re.compile(r"~[\w./@]+|[+~]{0,2}[\w./@]+=.*", re.DOTALL)
_FLAG_WITH_A_VALUE = re.compile(r"--(cfg|package|info|config-(path|name|dir))|-(c[pnd]?|p|i)")
_FLAG = re.compile(r"-[hmr]|-sc|--(help|hydra-help|version|multirun|run|resolve|shell-completion)")
# Their values are names, even one that looks like a number: a column 1.10 is not 1.1.
_TAKES_NAMES = re.compile(
    r"file|stock|warm_start|scheme|experiment|algorithm|(stock_)?columns\.\w+"
    r"|problem(\.(target|inputs|time|split_column|weight))?"
)
_PARSER = OverridesParser.create()
_CALL_OR_DICT = re.compile(rf"\{{|({'|'.join(_PARSER.functions.definitions)})\(")
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_BRACKETED = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
# An item runs to the next comma that is in no quotes or brackets. A quote counts only if it
# encloses a whole item, so that of it's is a letter.
_ITEM = re.compile(
    rf"\s*(?:{_QUOTED})\s*(?=,|$)|(?:\[(?:{_QUOTED}|[^\[\]'\"])*\]|{_BRACKETED}"
    r"|\([^()]*\)|\$\{[^}]*\}|[^,])+"
)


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
        elif _is_text(key, value):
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


def _is_text(key: str, value: str) -> bool:
    """Whether the value is meant as names, and not as Hydra's grammar."""
    if _TAKES_NAMES.fullmatch(key.lstrip("+")):
        return value != "null" and not (_CALL_OR_DICT.match(value) and _parses(value))
    is_mistyped_grammar = _CALL_OR_DICT.match(value) or (value[:1] == "[" and value.isascii())
    return not is_mistyped_grammar and not _parses(value)


def _parses(value: str) -> bool:
    try:
        _PARSER.parse_overrides([f"key={value}"])
    except HydraException:
        return False
    return True


def _names(value: str) -> str:
    """Each item of a list or a sweep in quotes, unless Hydra reads it rightly without."""

    def item(found: re.Match[str]) -> str:
        name = found[0].strip()
        if name.startswith("[") and name.endswith("]"):
            return f"[{_names(name[1:-1].strip())}]"
        is_word = re.fullmatch(r"(?!(true|false|inf|nan)$)[a-z_]\w*", name, re.ASCII | re.I)
        is_grammar = re.fullmatch(_QUOTED, name) or ("${" in name and _parses(name))
        return name if is_word or is_grammar else quoted(name)

    return _ITEM.sub(item, value)


def _folder(typed: str) -> str:
    require(typed, "out= needs the name of a folder.")
    out = Path(typed).expanduser()
    for path in (out, *out.parents):
        require(not path.is_file(), f"{path} is a file, not a folder. Choose another out=.")
    return str(out)
