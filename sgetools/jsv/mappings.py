"""A job's parameters, resource requests and variables, as dictionaries that remember what was changed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, MutableMapping
from functools import lru_cache
from typing import Union

from sgetools.gridengine.complexes import Complexes, parse_resource_list
from sgetools.gridengine.values import BadValue, format_plain, parse_number
from sgetools.jsv.amounts import BY_TYPE, Amount, Duration
from sgetools.jsv.outcomes import NeedsEnvironment
from sgetools.jsv.parameters import ALIASES, as_a_jsv_writes_it, check_change
from sgetools.jsv.protocol import Unsendable, environment_line

Value = Union[Amount, str]
_REQUEST = re.compile(r"[^\s,=]+=[^\s,]+")
_parsed_number = lru_cache(maxsize=1024)(parse_number)


class Parameters(MutableMapping[str, str]):
    """Every JSV parameter by its name in the protocol, as text. A value that qmaster would not take is refused."""

    def __init__(self, received: Mapping[str, str]) -> None:
        self._values = {
            name: as_a_jsv_writes_it(name, value) for name, value in received.items() if name not in ALIASES
        }
        self.changes: dict[str, str | None] = {}

    def __getitem__(self, name: str) -> str:
        return self._values[ALIASES.get(name, name)]

    def __contains__(self, name: object) -> bool:
        return name in self._values or (name in ALIASES and ALIASES[str(name)] in self._values)

    def text(self, name: str) -> str:
        """Empty if it is absent. Rules ask this many times a job, and `get` is slow for what is absent."""
        return self._values.get(name, "")

    def __setitem__(self, name: str, value: str) -> None:
        name, value = ALIASES.get(name, name), str(value)
        if self._values.get(name) != value:
            check_change(name, value)
            if name.startswith("CMDARG") and name not in self._values:
                raise Unsendable("Grid Engine mishandles an argument that a JSV adds")
            self._values[name] = self.changes[name] = value

    def __delitem__(self, name: str) -> None:
        name = ALIASES.get(name, name)
        check_change(name, None)
        del self._values[name]
        self.changes[name] = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def snapshot(self) -> dict[str, str]:
        return self._values.copy()

    def assign(self, name: str, value: str | None) -> None:
        """Set it, or with None or nothing delete it if it is there."""
        if value:
            self[name] = value
        elif name in self:
            del self[name]


class Resources(MutableMapping[str, Value]):
    """One `-l` list. Numbers come as Memory, Duration or Amount, and the rest as text. Shortcuts work as names."""

    def __init__(self, parameters: Parameters, parameter: str, complexes: Complexes) -> None:
        self._parameters, self._parameter, self._complexes = parameters, parameter, complexes
        self._parsed: tuple[str, dict[str, str]] = "", {}

    def texts(self) -> dict[str, str]:
        """The values as they were typed."""
        text = self._parameters.text(self._parameter)
        if text != self._parsed[0]:
            self._parsed = text, {self._full(name): value for name, value in parse_resource_list(text).items()}
        return self._parsed[1]

    def number(self, full_name: str) -> float | None:
        """For the rules of sgetools.toml, which know full names and run many times a job. None if it is absent."""
        text = self.texts().get(full_name)
        return None if text is None else _parsed_number(text)

    def amount(self, name: str, default: float | str = 0) -> Amount:
        """For calculating: always a number."""
        return (self.kind_of(name) or Amount)(self.texts().get(self._full(name), default))

    def kind_of(self, name: str) -> type[Amount] | None:
        """None for a resource that is text, or is not known."""
        return BY_TYPE.get(self._complexes.type_of(name))

    def __getitem__(self, name: str) -> Value:
        text, kind = self.texts()[self._full(name)], self.kind_of(name)
        if not kind and self._complexes.get(name):
            return text
        try:
            return (kind or Amount)(text)
        except BadValue:
            return text

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._full(name) in self.texts()

    def __setitem__(self, name: str, value: float | str) -> None:
        kind = self.kind_of(name)
        if isinstance(value, bool):
            text = str(value).upper()
        elif kind is Duration:
            text = format_plain(round(Duration(value), 0))  # As qmaster itself rewrites it.
        else:
            text = str(value if isinstance(value, (str, Amount)) else (kind or Amount)(value))
        texts, name = self.texts(), self._full(name)
        if texts.get(name) != text:
            if (kind and not _parsed_number(text) >= 0) or not _REQUEST.fullmatch(f"{name}={text}"):
                raise Unsendable(f"{name}={text} is not a request")
            self._store(texts | {name: text})

    def __delitem__(self, name: str) -> None:
        texts = dict(self.texts())
        del texts[self._full(name)]
        self._store(texts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts())

    def __len__(self) -> int:
        return len(self.texts())

    def __repr__(self) -> str:
        return repr(dict(self))

    def _store(self, texts: dict[str, str]) -> None:
        joined = ",".join(f"{name}={text}" for name, text in texts.items())
        self._parameters.assign(self._parameter, joined)
        self._parsed = joined, texts

    def _full(self, name: str) -> str:
        entry = self._complexes.get(name)
        return entry.name if entry else name


class Variables(MutableMapping[str, str]):
    """The job's environment. Setting and deleting cost nothing; reading makes qmaster send all of it."""

    def __init__(self, received: Mapping[str, str] | None) -> None:
        self._received = received
        self.changes: dict[str, str | None] = {}

    def _all(self) -> dict[str, str]:
        if self._received is None:
            raise NeedsEnvironment
        return {name: value for name, value in {**self._received, **self.changes}.items() if value is not None}

    def __getitem__(self, name: str) -> str:
        if name not in self.changes and self._received is None:
            raise NeedsEnvironment
        value = self.changes[name] if name in self.changes else (self._received or {})[name]
        if value is None:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: str) -> None:
        environment_line(name, str(value))
        self.changes[name] = str(value)

    def __delitem__(self, name: str) -> None:
        """No error if it is absent."""
        environment_line(name, None)
        self.changes[name] = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())
