"""Reading and changing the cell's objects with qconf."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sgetools.gridengine.attributes import parse_attributes
from sgetools.sandbox.layout import write


def as_text(values: Mapping[str, object]) -> str:
    return "".join(f"{name} {value}\n" for name, value in values.items())


class Qconf:
    def __init__(self, run: Callable[[Sequence[str | Path]], str], drafts: Path) -> None:
        self._run = run
        self._drafts = drafts

    def __call__(self, *arguments: str | Path) -> str:
        return self._run(["qconf", *arguments])

    def show(self, *arguments: str) -> dict[str, str]:
        return parse_attributes(self(*arguments))

    def load(self, option: str, values: Mapping[str, object], name: str = "object") -> None:
        """Hand qconf an object in a file. For a configuration, the file's `name` says whose it is."""
        with self._draft(name, as_text(values)) as path:
            self(option, path)

    def add_complexes(self, *definitions: tuple[str, str, str, str, str]) -> None:
        table = self("-sc")
        for name, shortcut, kind, consumable, default in definitions:
            is_amount = consumable.upper() != "NO" or kind.upper() in ("INT", "DOUBLE", "MEMORY", "TIME")
            is_text = not is_amount and kind.upper() != "BOOL"
            default = "NONE" if is_text and default == "0" else default
            table += f"{name} {shortcut} {kind} {'<=' if is_amount else '=='} YES {consumable} {default} 0\n"
        with self._draft("complexes", table) as path:
            self("-Mc", path)

    @contextmanager
    def _draft(self, name: str, text: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._drafts) as folder:
            Path(folder).chmod(0o755)
            write(Path(folder, name), text)
            yield Path(folder, name)
