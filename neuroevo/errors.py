"""Errors that are shown without a traceback, and helpers that word them."""

import difflib
import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeGuard

PLAIN = {str, int, float, bool, type(None)}


class UserError(ValueError):
    """A mistake in a setting or a file. The message names the cause and the remedy."""


class WorkFailedError(RuntimeError):
    """Some of a command's work failed, after the rest was done and saved."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def suggest(typed: object, known: Collection[str], shown: int = 20) -> str:
    """A sentence that offers the closest known name, or lists them."""
    close = difflib.get_close_matches(str(typed), known, n=1)
    if close:
        return f"Did you mean {close[0]}?"
    rest = f" and {len(known) - shown} more" if len(known) > shown else ""
    return f"Choose from {', '.join(list(known)[:shown])}{rest}."


def require_flag(key: str, value: object) -> None:
    require(isinstance(value, bool), f"{key}={value} must be true or false.")


def require_positive(key: str, value: object) -> None:
    require(is_number(value) and value > 0, f"{key}={value} must be above 0.")


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{key}={value} is not known. {suggest(value, choices)}")


def as_plain(value: Any) -> Any:
    """Arrays, tensors and lists as tuples, and their numbers as Python's."""
    if type(value) in PLAIN:
        return value
    if hasattr(value, "tolist") and not callable(value):
        value = value.tolist()
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    return tuple(map(as_plain, value)) if is_list else value


def as_plain_values(settings: Any, **changes: Any) -> None:
    """`as_plain` on each field of a frozen dataclass, so that it can be compared and stored."""
    for key, value in (vars(settings) | changes).items():
        if not hasattr(value, "_fields"):
            object.__setattr__(settings, key, as_plain(value))


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < math.inf


def require_number(key: str, value: object, low: float, high: float = math.inf) -> None:
    require(
        is_number(value) and low <= value <= high,
        f"{key}={value} must be a number {_span(low, high)}.{_null_hint(value)}",
    )


def require_integer(key: str, value: object, low: int, high: float = math.inf) -> None:
    require(
        isinstance(value, Integral) and is_number(value) and low <= value <= high,
        f"{key}={value} must be a whole number {_span(low, high)}.{_null_hint(value)}",
    )


def _null_hint(value: object) -> str:
    return (
        " To give none, write null." if isinstance(value, str) and value.lower() == "none" else ""
    )


def _span(low: float, high: float) -> str:
    return f"from {low} to {high:,}" if high < math.inf else f"of {low} or more"
