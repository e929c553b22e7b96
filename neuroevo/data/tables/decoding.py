"""A file's bytes as text, or a message that names `encoding`.

Windows-1252 is the only code page that is read unasked. A table has so few words that detectors
misjudge many, so the detector's guess can refuse that page, but never chooses another.
"""

import codecs
import re
from contextlib import suppress

import chardetng_py

from neuroevo.errors import UserError

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WORD = re.compile(rb"[A-Za-z\x81-\x9f\xa1-\xd6\xd8-\xff]{2,}")  # without €, × or no-break spaces
_ACCENTED = re.compile(rb"[\xc0-\xff]|.[\x80-\xbf].")  # £5 and m² say nothing of the language
_LATIN = {"windows-1250", "windows-1257", "iso-8859-2", "iso-8859-4", "iso-8859-13"}
_EVERYDAY = "âãêìîïñôùûœÂÃÊÎÏÑŒ®".encode("cp1252")  # alone, these are no sign of another Latin page
# What the detector lets pass: a word of accented letters alone, and Turkish taken for Icelandic.
_SIGNS = {
    "windows-1251": rb"(?<!\S)[\xc0-\xff]{3,}(?!\S)",
    "windows-1254": rb"[\xd0\xdd\xde\xf0\xfd\xfe]",
}


def decode(data: bytes, source: str, named: str | None, earlier: str | None) -> tuple[str, str]:
    """The text and its encoding. `named` is the user's, and `earlier` that of a model's file."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    for encoding in filter(None, (marked, named, "utf-8", earlier)):
        if (text := _text(data, encoding)) is not None:
            return text, codecs.lookup(encoding).name
    guess = _likely_encoding(data)
    if not named and guess == "windows-1252" and (text := _text(data, guess)) is not None:
        return text, "cp1252"
    raise UserError(
        f"{source} is not text in {named or 'UTF-8 or UTF-16, nor clearly in Windows-1252'}. Save "
        f"it as CSV UTF-8, xlsx or Parquet, or name its encoding, as in encoding={guess}."
    )


def _text(data: bytes, encoding: str) -> str | None:
    """None if it does not decode, or has the control characters of a binary file."""
    with suppress(UnicodeError, LookupError):
        text = data.decode(encoding).removeprefix("\ufeff")
        if len(re.findall(r"[\0-\x08]", text[:1000])) <= 2 + len(text[:1000]) / 50:
            return text
    return None


def _likely_encoding(data: bytes) -> str:
    words = b" ".join(filter(_ACCENTED.search, dict.fromkeys(_WORD.findall(_sample(data)))))
    guess = chardetng_py.detect(words).lower()
    is_latin = guess in _LATIN and all(re.search(rb"[A-Za-z]", word) for word in words.split())
    telling = words.translate(None, _EVERYDAY) if is_latin else words
    if _text(telling, guess) != _text(telling, "cp1252"):
        return guess
    return next((name for name, sign in _SIGNS.items() if re.search(sign, words)), "windows-1252")


def _sample(data: bytes) -> bytes:
    """A megabyte, from the first line that is not ASCII."""
    first = re.search(rb"[\x80-\xff]", data)
    start = data.rfind(b"\n", 0, first.start()) + 1 if first else 0
    return data[start : start + 2**20]
