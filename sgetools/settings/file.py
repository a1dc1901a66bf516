"""The bytes of sgetools.toml, and the TOML values in them."""

from __future__ import annotations

import contextlib
import marshal
import re
import sys
from typing import Any

from sgetools.settings.tables import SettingsError
from sgetools.system.files import read_if_present, write_atomically

MAX_BYTES = 1 << 20


def read_settings_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot be read: {error.strerror}.") from None


def parse_toml(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise SettingsError("larger than the limit of 1 MiB.")
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"line {line} is not UTF-8: save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"not valid TOML: {error}{_quote_line(data, str(error))}.") from None


def _quote_line(data: bytes, complaint: str) -> str:
    """Return the line that a TOML error names, with escapes, since the cause is often an invisible character."""
    match = re.search(r"at line (\d+)", complaint)
    lines = data.decode("utf-8-sig").split("\n")
    return f": {lines[int(match[1]) - 1][:100]!a}" if match and int(match[1]) <= len(lines) else ""


def read_cache(path: str) -> tuple[bytes | None, dict[str, Any]]:
    """Return the file that `parse_with_cache` was last given, and its values."""
    try:
        source, values = marshal.loads(read_if_present(path, 4 * MAX_BYTES))
        return source, dict(values)
    except (EOFError, ValueError, TypeError):
        return None, {}


def parse_with_cache(data: bytes, path: str) -> dict[str, Any]:
    """Return the file's values without the rules, from the cache if that has them.

    Importing the TOML parser would take longer than the start of Python.
    """
    source, values = read_cache(path)
    if source != data:
        values = {key: value for key, value in parse_toml(data).items() if key != "rule"}
        with contextlib.suppress(OSError, ValueError):
            write_atomically(path, marshal.dumps((data, values)))
    return values
