"""A job's output as a terminal shows it: in colour, and with what a progress bar has overwritten gone."""

from __future__ import annotations

import re
from itertools import groupby
from operator import itemgetter

from sgetools.system.text import printable

COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
_LONGEST_LINE = 4000
# A control sequence, a string such as a window's title, any other escape, a control character, or plain text.
_PIECE = re.compile(
    r"\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?"
    r"|([\x00-\x1f])|([^\x00-\x1f]+)"
)

Span = tuple[str, str]
"""A style and its text. A style is one of COLOURS, `bold`, both or neither."""


def on_a_screen(text: str, most_lines: int) -> list[list[Span]]:
    """Return the last lines that a terminal would show."""
    screen = _Screen()
    for piece in _PIECE.finditer(text):
        numbers, command, control, plain = piece.groups()
        if plain:
            screen.write(printable(plain))
        elif command:
            screen.obey(command, [int(word[:4] or 0) for word in re.split(r"\D", numbers)])
        elif control:
            screen.move(control)
    lines = screen.lines
    while lines and not lines[-1]:
        lines.pop()
    return [
        [(style, "".join(map(itemgetter(1), cells))) for style, cells in groupby(line, itemgetter(0))]
        for line in lines[-most_lines:]
    ]


class _Screen:
    def __init__(self) -> None:
        self.lines: list[list[Span]] = [[]]
        """Each character with its style."""
        self._row = self._column = 0
        self._colour = self._weight = ""

    def write(self, text: str) -> None:
        style = f"{self._colour} {self._weight}".strip()
        while text:
            if self._column >= _LONGEST_LINE:
                self.move("\n")
            line, room = self.lines[self._row], _LONGEST_LINE - self._column
            fitting, text = text[:room], text[room:]
            line += [("", " ")] * (self._column - len(line))
            line[self._column : self._column + len(fitting)] = [(style, character) for character in fitting]
            self._column += len(fitting)

    def move(self, control: str) -> None:
        columns = {"\n": 0, "\r": 0, "\b": max(0, self._column - 1), "\t": self._column // 8 * 8 + 8}
        self._column = columns.get(control, self._column)
        if control == "\n":
            self._row += 1
            self.lines += [[]] * (self._row == len(self.lines))

    def obey(self, command: str, numbers: list[int]) -> None:
        """Carry out what progress bars and colours use. Nothing clears the screen, since that would hide output."""
        line, count = self.lines[self._row], max(1, numbers[0])
        if command == "m":
            self._restyle(numbers)
        elif command == "K" and numbers[0] != 1:
            del line[0 if numbers[0] else self._column :]
        elif command in "ABEF":
            self._row = min(max(0, self._row + (count if command in "BE" else -count)), len(self.lines) - 1)
            self._column *= command in "AB"
        elif command in "CDG":
            column = {"C": self._column + count, "D": self._column - count, "G": count - 1}[command]
            self._column = min(max(0, column), len(line) + 80)

    def _restyle(self, numbers: list[int]) -> None:
        codes = iter(numbers)
        for code in codes:
            if code in (38, 48):  # One of 256 colours, or any. Only the 16 that have names are kept.
                values = [next(codes, 0) for _ in range(1 if next(codes, 0) == 5 else 3)]
                named = COLOURS[values[0] % 8] if len(values) == 1 and values[0] < 16 else ""
                self._colour = named if code == 38 else self._colour
            elif code % 60 in range(30, 38):
                self._colour = COLOURS[code % 10]
            self._colour = "" if code in (0, 39) else self._colour
            self._weight = {0: "", 1: "bold", 22: ""}.get(code, self._weight)
