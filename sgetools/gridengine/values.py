"""Grid Engine's numbers. One notation serves INT, DOUBLE, MEMORY, TIME and BOOL.

- `k m g t` are powers of 1000 and `K M G T` of 1024, so `h_rt=1m` is a million seconds.
- A leading 0, with no `.` anywhere, means octal or hex, and those wrap at 32 bits.
- A time has exactly two colons. Its fields are decimal, may be empty and have no upper bound.
- Reading stops at `/` or `,`.
"""

from __future__ import annotations

import math
import re

from sgetools.errors import SgetoolsError

_MULTIPLIERS = {"": 1} | {
    letter: base**power for base, letters in ((1000, "kmgt"), (1024, "KMGT")) for power, letter in enumerate(letters, 1)
}
_WORDS = {"true": 1.0, "false": 0.0, "infinity": math.inf}
# What C's strtod and strtol(base 0) take. Compiled on first use, since most values never get this far.
_STRTOD = (
    r"(?ai)\s*[+-]?(?:0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[+-]?\d+)?"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?|nan)"
)
_STRTOL = r"0[xX][0-9a-fA-F]+|0[0-7]*"
_MAX_LENGTH = 200


class BadValue(SgetoolsError, ValueError):
    def __init__(self, text: str, fragment: str) -> None:
        where = f" at {fragment[:20]!r}" if fragment and fragment != text else ""
        super().__init__(f"{text[:40]!r} is not a Grid Engine value{where}: write it like 4, 1.5G, 500M or 1:30:00")
        self.fragment = fragment


def parse_number(text: str) -> float:
    """The number, in bytes or seconds, that the engine reads from `text`."""
    if len(text) > _MAX_LENGTH:
        raise BadValue(text, text[_MAX_LENGTH:])
    unit = text[-1:] if text[-1:] in _MULTIPLIERS else ""
    digits = text.removesuffix(unit)
    if digits.isascii() and digits.isdigit() and (digits[0] != "0" or digits == "0"):
        return float(digits) * _MULTIPLIERS[unit]
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if ":" in text:
        return _parse_time(text)
    number, rest = _strtol(text) if text.startswith("0") and "." not in text else _strtod(text)
    unit = rest.replace(",", "/").partition("/")[0]
    if rest == text or unit not in _MULTIPLIERS:
        raise BadValue(text, rest)
    return number * _MULTIPLIERS[unit]


def _parse_time(text: str) -> float:
    fields = text.rstrip(" \t\n\r\v\f").split(":")
    if len(fields) != 3:
        raise BadValue(text, text)
    seconds = 0.0
    for field, scale in zip(fields, (3600, 60, 1)):
        number, rest = _strtod(field)
        if rest or (scale > 1 and number > 0x7FFFFFFF):
            raise BadValue(text, field)
        seconds += number * scale
    return seconds


def _strtod(text: str) -> tuple[float, str]:
    match = re.match(_STRTOD, text)
    if not match:
        return 0.0, text
    try:
        number = float.fromhex(match[0]) if "x" in match[0].lower() else float(match[0])
    except OverflowError:
        number = math.inf
    return number, text[match.end() :]


def _strtol(text: str) -> tuple[float, str]:
    match = re.match(_STRTOL, text)
    assert match, "the caller saw a leading 0"
    number = int(match[0], 16 if "x" in match[0].lower() else 8)
    return float(min(number, 2**63 - 1) % 2**32), text[match.end() :]


def whole(number: float) -> int | float:
    """An int where the number is one, so that it prints without `.0`."""
    return int(number) if math.isfinite(number) and number == int(number) else number


def format_plain(number: float) -> str:
    return "INFINITY" if number == math.inf else str(whole(number))


def format_bytes(number: float) -> str:
    """Rounded for reading, and valid in `qsub -l`. Never `T`, which Open Cluster Scheduler refuses."""
    if math.isfinite(number):
        for letter in "GMK":
            if number >= _MULTIPLIERS[letter]:
                return f"{whole(round(number / _MULTIPLIERS[letter], 1))}{letter}"
    return format_plain(round(number, 0))


def format_exact_bytes(number: float) -> str:
    """With the largest unit that loses nothing but a fraction of a byte."""
    size = math.floor(number) if math.isfinite(number) else 0
    letter = next((letter for letter in "GMK" if size and size % _MULTIPLIERS[letter] == 0), "")
    return f"{size // _MULTIPLIERS[letter]}{letter}" if math.isfinite(number) else format_plain(number)


def format_duration(seconds: float) -> str:
    if not math.isfinite(seconds):
        return format_plain(seconds)
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def epoch_seconds(stamp: float) -> float:
    """A time stamp in seconds, whether the engine wrote seconds, milliseconds or microseconds."""
    return stamp / 1e6 if stamp > 1e14 else stamp / 1e3 if stamp > 1e11 else stamp
