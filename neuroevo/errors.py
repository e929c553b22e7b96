"""The one exception that is the user's to fix, and helpers that word it."""

import difflib
from collections.abc import Collection


class UserError(ValueError):
    """A mistake in a setting or a file. The message names the cause and the remedy."""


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


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UserError(f"{key}={value} is not known. {suggest(value, choices)}")
