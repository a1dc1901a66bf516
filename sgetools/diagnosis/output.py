"""Finding in a job's output what it died of, by the table in signatures.py.

A job that failed is read from the end. The first signature that fits decides, unless another failure comes first, or
too much else was printed after it. A wrapper's report of its child's failure is no other failure.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sgetools.diagnosis import signatures
from sgetools.diagnosis.signatures import BOTH, DEATH, ERRORS, SIGNAL_WORDS, SIGNATURES, Signature

# In lines that are not a stack trace's.
_REACH, _REACH_PAST_A_WRAPPER = 25, 200
_MOST_LINES, _MOST_MENTIONS, _LONGEST_LINE, _AROUND = 3000, 100, 1000, 4
_COLOUR = r"\x1b\[[\d;]*m"
_TRACE = r"\s|#\d|[-=]{20}"
_UNITS = {"": 1, "k": 1 << 10} | {letter: 1 << 10 * power for power, letter in enumerate("KMGTP", 1)}


class Finding(NamedTuple):
    """What the output shows. It holds none of the user's text."""

    signature: Signature = Signature("", "", "", "")
    size: int = 0
    """Of the allocation that failed."""
    signal: int = 0
    """That a child of the job died of."""
    is_on_stdout: bool = False
    position: int = 0
    """Of the line, in the text that was searched."""

    @property
    def kind(self) -> str:
        return self.signature.finding


class Output(NamedTuple):
    """The ends of a job's output files. With `-j y` all of it is `errors`."""

    errors: str = ""
    output: str = ""
    is_csh: bool = False
    """BSD's csh reports a child's death on standard output."""

    def streams(self, table: Sequence[Signature]) -> Iterator[tuple[bool, str, list[Signature]]]:
        """Return for each stream whether it is stdout, its text, and the signatures that count there."""
        yield False, self.errors, list(table)
        yield True, self.output, [row for row in table if row.stream == BOTH or (self.is_csh and row.stream != ERRORS)]


def last_failure(output: Output, status: int, table: Sequence[Signature] = SIGNATURES) -> Finding:
    """Return what a job that ended with this exit status died of, or an empty finding."""
    death = Finding()
    for is_stdout, text, rows in output.streams(table):
        found, is_settled = _read_backwards(text, status, rows)
        found = found._replace(is_on_stdout=is_stdout)
        if found.kind not in ("", DEATH):
            return found._replace(signal=found.signal or death.signal)
        death = death if death.kind else found
        if is_settled:
            break
    return death


def dead_step(output: Output) -> Finding:
    """Return the first step that died in a job that succeeded. One that says why comes before a mere death."""
    found = [
        finding._replace(is_on_stdout=is_stdout)
        for is_stdout, text, rows in output.streams([row for row in SIGNATURES if row.fatal])
        for finding in _mentions(text, 0, rows)
        if re.search(finding.signature.fatal, _around(text, finding.position))
    ]
    return min(found, key=lambda each: (each.kind == DEATH, each.is_on_stdout, each.position), default=Finding())


def may_show_a_dead_step(output: Output) -> bool:
    """Return quickly whether `dead_step` could find anything."""
    return any(row.fatal and row.words in text for _, text, rows in output.streams(SIGNATURES) for row in rows)


def lines_shown(text: str, position: int, name: str, table: Sequence[Signature]) -> list[str]:
    """Return the few lines that a finding rests on, or none if the text there has changed since."""
    if not _match(text, position, [row for row in table if row.name == name]):
        return []
    before = text[:position].split("\n")[-2:-1]
    lines = [*before, *text[position:].split("\n", 2)[:2]]
    return [line for line in map(_cleaned, lines) if line.strip() and not line.startswith("sgetools: ")]


def _read_backwards(text: str, status: int, rows: Sequence[Signature]) -> tuple[Finding, bool]:
    """Return the finding, and whether another failure came first."""
    death, is_wrapped, other_failures, passed, position = Finding(), False, 0, 0, len(text)
    for position in islice(_line_starts(text), _MOST_LINES):
        line = _line_at(text, position)
        if not line or re.match(_TRACE, line):
            continue
        is_wrapper = bool(re.search(signatures.WRAPPERS, line))
        is_wrapped |= is_wrapper
        found = _match(text, position, [row for row in rows if is_wrapped or _fits(row, status)])
        if found and found.kind == DEATH and not other_failures:
            death = death if death.kind else found
            passed = max(passed, _REACH - 15) if not is_wrapped else passed
        elif found and not other_failures:
            return found._replace(signal=death.signal), True
        elif line.startswith(signatures.CHAINED) and other_failures == 1:
            other_failures = 0
        elif not (is_wrapper or re.search(signatures.SEQUELS, line)):
            other_failures += bool(found or re.search(signatures.OTHER_FAILURES, line))
        passed += 1
        if passed > (_REACH_PAST_A_WRAPPER if is_wrapped else _REACH):
            break
    weighty = [row for row in rows if row.outweighs_later_errors and _fits(row, status)]
    earliest = position if not other_failures else max(0, position - 20_000)
    return next(_mentions(text, earliest, weighty), death), bool(other_failures)


def _fits(row: Signature, status: int) -> bool:
    return row.statuses is None or status in row.statuses


def _line_starts(text: str) -> Iterator[int]:
    """Return where each line begins, the last first."""
    end = len(text)
    while end > 0:
        end = text.rfind("\n", 0, end - 1) + 1
        yield end


def _mentions(text: str, start: int, rows: Sequence[Signature]) -> Iterator[Finding]:
    """Return the findings from a position on, signature by signature."""
    for row in (row for row in rows if row.words in text):
        for mention in islice(re.compile(re.escape(row.words)).finditer(text, start), _MOST_MENTIONS):
            if found := _match(text, text.rfind("\n", 0, mention.start()) + 1, [row]):
                yield found


def _match(text: str, position: int, rows: Sequence[Signature]) -> Finding | None:
    line = _line_at(text, position)
    for row in rows:
        if row.words not in line or not (own := re.search(row.pattern, line)):
            continue
        if not (around := re.search(row.context, _around(text, position) if row.context else "")):
            continue
        groups = {name: value for name, value in (around.groupdict() | own.groupdict()).items() if value}
        signal = _signal(groups.get("signal", row.words))
        if signal or row.finding != DEATH:
            return Finding(row, _size(groups), signal, position=position)
    return None


def _signal(word: str) -> int:
    number = int(word) % 128 if word.isdecimal() else SIGNAL_WORDS.get(word, 0)
    return number if number in SIGNAL_WORDS.values() else 0


def _size(groups: dict[str, str]) -> int:
    try:
        size = float(groups.get("size", 0)) * _UNITS.get(groups.get("unit", "")[:1], 1)
    except ValueError:
        return 0
    return int(size) if 0 < size < 2**62 else 0


def _line_at(text: str, position: int) -> str:
    end = text.find("\n", position)
    return _cleaned(text[position : end if end >= 0 else None])


def _cleaned(line: str) -> str:
    """Return a line as a terminal would show it, without its middle if it is very long."""
    line = line.rstrip().rpartition("\r")[2]
    if len(line) > _LONGEST_LINE:
        line = line[: _LONGEST_LINE // 2] + line[-_LONGEST_LINE // 2 :]
    return re.sub(_COLOUR, "", line) if "\x1b" in line else line


def _around(text: str, position: int) -> str:
    reach = _AROUND * _LONGEST_LINE
    before = text[max(0, position - reach) : position].split("\n")[-_AROUND - 1 : -1]
    return "\n".join(map(_cleaned, [*before, *text[position : position + reach].split("\n")[: _AROUND + 1]]))
