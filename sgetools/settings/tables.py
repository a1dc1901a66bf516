"""Typed reading of TOML tables, with errors that name the key and the nearest valid one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

from sgetools.errors import SgetoolsError
from sgetools.system.text import suggestion


class SettingsError(SgetoolsError):
    """A mistake in sgetools.toml."""


class Table:
    def __init__(self, values: Mapping[str, Any], where: str = "", keys: Iterable[str] | None = None) -> None:
        """With `keys`, any other key is a mistake."""
        self.values = values
        self.where = where
        if keys is not None:
            valid = set(keys)
            for key in values:
                if key not in valid:
                    self.fail(key, f"unknown key.{suggestion(key, valid)}")

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def path_of(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def fail(self, key: str, problem: str) -> NoReturn:
        raise SettingsError(f"{self.path_of(key)}: {problem}")

    def _get(self, key: str, kinds: tuple[type, ...], expected: str, default: object) -> Any:
        if key not in self.values:
            if default is None:
                self.fail(key, f"missing. It takes {expected}.")
            return default
        if type(self.values[key]) not in kinds:
            self.fail(key, f"expected {expected}, found {self.values[key]!r}.")
        return self.values[key]

    def table(self, key: str, keys: Iterable[str] | None = None) -> Table:
        return Table(self._get(key, (dict,), "a table", {}), self.path_of(key), keys)

    def tables(self, key: str, keys: Iterable[str] | None = None) -> list[Table]:
        """Return a list of tables. One table needs no brackets."""
        value = self._get(key, (list, dict), "a table or a list of tables", [])
        if isinstance(value, dict):
            return [Table(value, self.path_of(key), keys)]
        if not all(isinstance(item, dict) for item in value):
            self.fail(key, f"expected tables, found {value!r}.")
        return [Table(item, f"{self.path_of(key)}[{at}]", keys) for at, item in enumerate(value, 1)]

    def text(self, key: str, default: str | None = None) -> str:
        return str(self._get(key, (str,), "text in quotes", default))

    def flag(self, key: str, default: bool) -> bool:
        return bool(self._get(key, (bool,), "true or false, without quotes", default))

    def number(self, key: str, default: float | None, low: float, high: float) -> float:
        value: float = self._get(key, (int, float), "a number, without quotes", default)
        if not low <= value <= high:
            self.fail(key, f"{value} is outside {low:g} to {high:g}.")
        return value

    def whole_number(self, key: str, default: int | None, low: int, high: int) -> int:
        self._get(key, (int,), "a whole number, without quotes", default)
        return int(self.number(key, default, low, high))

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        """Return one of the choices, by default the first."""
        value = self.text(key, choices[0])
        if value not in choices:
            self.fail(key, f"unknown value {value!r}.{suggestion(value, choices)}")
        return value

    def words(self, key: str, *, at_least_one: bool = False) -> tuple[str, ...]:
        """Return a list of names. One name needs no brackets."""
        value = self._get(key, (list, str), "a list", [])
        words = [value] if isinstance(value, str) else value
        for word in words:
            if type(word) not in (str, int) or str(word).split() != [str(word)] or "," in str(word):
                self.fail(key, f'{word!r} is not one name. Write several as ["a", "b"].')
        if at_least_one and not words:
            self.fail(key, "names nothing.")
        return tuple(map(str, words))

    def absolute_path(self, key: str, default: str | None = None) -> str:
        value = self.text(key, default)
        if key in self.values and not value.startswith("/"):
            self.fail(key, f"{value!r} is not an absolute path.")
        return value
