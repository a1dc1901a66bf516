"""Bytes from users and engines as text, and that text made harmless."""

from __future__ import annotations

from collections.abc import Iterable

# Control characters, line separators, direction overrides and undecodable bytes.
_UNPRINTABLE = (range(0x20), range(0x7F, 0xA0), range(0x2028, 0x202F), range(0x2066, 0x206A), range(0xDC80, 0xDD00))
_REPLACEMENTS = {code: "?" for codes in _UNPRINTABLE for code in codes} | dict.fromkeys(b"\t\n\r", " ")


def decode(data: bytes) -> str:
    """Return bytes as text, from which `encode` gives the same bytes back even if they were not UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def printable(text: str) -> str:
    """Return the text as one line that a terminal, a log or a record shows as it is."""
    return text if text.isprintable() else text.translate(_REPLACEMENTS)


def printable_lines(text: str) -> str:
    """Return the text without control characters, but for line breaks and tabs."""
    return text.replace("\r\n", "\n").translate(_REPLACEMENTS | {9: "\t", 10: "\n", 13: "\n"})


def suggestion(word: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid name, or failing that a short list of them."""
    from difflib import get_close_matches

    names = sorted(valid)
    nearest = get_close_matches(word.lower(), names, 1) or get_close_matches(word, names, 1)
    if nearest:
        return f" Did you mean {nearest[0]}?"
    return f" Valid: {', '.join(names)}." if 0 < len(names) <= 24 else ""
