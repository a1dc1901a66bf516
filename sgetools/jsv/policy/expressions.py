"""Values in rules: `4G`, `mem_free * 1.1`, `512G / slots`, `h_rt - 0:05:00`."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.values import BadValue, parse_number
from sgetools.jsv.amounts import BY_TYPE, Amount, Duration, Memory
from sgetools.jsv.job import Job, bound_cores, debited
from sgetools.settings.tables import Table
from sgetools.system.text import suggestion

COUNTS: dict[str, Callable[[Job], int]] = {
    "slots": lambda job: job.slots,
    "max_slots": lambda job: job.max_slots,
    "tasks": lambda job: len(job.tasks or "1"),
    "bound_cores": bound_cores,
}
# A hyphen without spaces belongs to a name, as in `fast-disk`.
_OPERATOR = re.compile(r"\s*([*/+]|(?<=\s)-(?=\s))\s*")
_NAME = re.compile(r"(?i)(?!(?:true|false|infinity)$)[a-z_][\w.-]*", re.ASCII)
_TEXT = re.compile(r"[^\s,]+")


class Vocabulary:
    """The cell's resources. Where they are unknown, any name is taken on trust."""

    def __init__(self, complexes: Complexes) -> None:
        self._complexes = complexes
        self.type_of = complexes.type_of
        self._names = [entry.name for entry in complexes]

    def resource(self, table: Table, key: str, name: str) -> str:
        entry = self._complexes.get(name)
        if name == "slots" or not _NAME.fullmatch(name) or (self._names and not entry):
            problem = "slots cannot be requested with -l" if name == "slots" else f"the cell has no resource {name}"
            table.fail(key, f"{problem}.{suggestion(name, set(self._names) - {'slots'})}")
        return entry.name if entry else name


Action = Callable[[Job], object]
ActionParser = Callable[[Table, str, Vocabulary], Action]


class Expression(NamedTuple):
    text: str
    terms: tuple[tuple[str, float | str], ...]
    """Each operand with the operator before it. Empty for a value that is text."""
    kind: type[Amount] = Amount
    is_whole: bool = False

    def value(self, job: Job) -> Amount | str | None:
        """None if it names a resource that the job does not request."""
        if not self.terms:
            return self.text
        number = self.number(job)
        return None if number is None else self.kind(number)

    def number(self, job: Job, *, with_defaults: bool = False) -> float | None:
        """With `with_defaults`, a consumable's default stands in for a request."""
        if len(self.terms) == 1 and isinstance(constant := self.terms[0][1], float):
            return constant
        sums = []
        for operator, operand in self.terms:
            number = operand if isinstance(operand, float) else _operand(job, operand, with_defaults)
            if number is None or (operator == "/" and not number):
                return None
            if operator in "+-":
                sums.append(number if operator == "+" else -number)
            else:
                sums[-1] = sums[-1] * number if operator == "*" else sums[-1] / number
        total = sum(sums)
        if len(self.terms) > 1 and math.isfinite(total):
            # Down, so that a share per slot stays within the whole.
            unit = 1 << 20 if self.kind is Memory and total >= 100 << 20 else 1
            total = total // unit * unit if self.is_whole else total
        return None if math.isnan(total) else total


def _operand(job: Job, name: str, with_defaults: bool) -> float | None:
    if name in COUNTS:
        return COUNTS[name](job)
    return max(debited(job, name), default=None) if with_defaults else job.hard.number(name)


def as_text(table: Table, key: str) -> str:
    value = table.values[key]
    if not isinstance(value, (str, int, float, datetime.time)):
        table.fail(key, f'expected a value such as "4G", found {value!r}.')
    return str(value).upper() if isinstance(value, bool) else str(value).strip()


def parse_expression(table: Table, key: str, text: str, type_name: str, vocabulary: Vocabulary) -> Expression:
    """`type_name` is that of the resource which the value is for."""
    is_a_word = not type_name and _NAME.fullmatch(text.rstrip("*")) and not vocabulary.type_of(text)
    if (type_name and type_name not in BY_TYPE) or is_a_word or text.upper() in ("TRUE", "FALSE"):
        if not _TEXT.fullmatch(text):
            table.fail(key, f"{text!r} cannot be requested: it is empty, or holds a space or a comma.")
        return Expression(text, ())
    pieces = ["+", *_OPERATOR.split(text)]
    terms: list[tuple[str, float | str]] = []
    for operator, word in zip(pieces[::2], pieces[1::2]):
        if word in COUNTS:
            terms.append((operator, word))
        elif _NAME.fullmatch(word):
            terms.append((operator, vocabulary.resource(table, key, word)))
        else:
            terms.append((operator, _literal(table, key, word, type_name, is_alone=len(pieces) == 2)))
    return Expression(
        text, tuple(terms), BY_TYPE.get(type_name, Amount), type_name in ("MEMORY", "TIME", "INT", "RSMAP")
    )


def parse_count(table: Table, key: str, text: str, vocabulary: Vocabulary) -> Expression:
    if not (expression := parse_expression(table, key, text, "INT", vocabulary)).terms:
        table.fail(key, 'expected a number, such as 1 or "slots".')
    return expression


def _literal(table: Table, key: str, word: str, type_name: str, *, is_alone: bool) -> float:
    """Refuses what the engine would read otherwise than it was surely meant."""
    try:
        number = parse_number(word)
    except BadValue as error:
        table.fail(key, f"{error}.")
    if "," in word or not number >= 0 or re.fullmatch(r"0\d+[a-zA-Z]?", word):
        table.fail(key, f"{word!r} is negative, or has a comma or a leading 0, which Grid Engine reads as octal.")
    if type_name == "TIME" and word[-1] in "kmgtKMGT" and (is_alone or word[-1] == "m"):
        table.fail(key, f"Grid Engine reads {word} as {number:.0f} seconds. Write a time like {Duration(1800)}.")
    if type_name == "MEMORY" and is_alone and (":" in word or (0 < number < 1024 and word[-1].isdigit())):
        table.fail(key, f'Grid Engine reads {word} as {number:g} bytes. Add a unit, as in "4G".')
    return number
