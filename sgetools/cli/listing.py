"""A list of jobs or tasks, as `--columns`, `--sort`, `--json` and `--csv` ask for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from sgetools.cli.tables import print_csv, print_json_rows, print_table
from sgetools.errors import SgetoolsError
from sgetools.system.text import suggestion
from sgetools.views.columns import Column, cell_text, format_counts
from sgetools.views.rows import Row, in_order, sort_rows

_ALIASES = {
    "id": "job_id",
    "job": "job_id",
    "user": "owner",
    "task": "task_id",
    "time": "wallclock",
    "exit": "exit_status",
}


class Listing:
    def __init__(self, known: dict[str, Column], columns: str | None, sort: str | None) -> None:
        """`columns` is `a,b`, or `+a,b` to add to the usual ones. A wrong name is refused here, before any work."""
        self._known, self._choice, self._sort = known, columns or "", sort or ""
        self._named = [self._key(name) for name in self._choice.lstrip("+").split(",") if name.strip()]
        self._order = self._sort and self._key(self._sort.lstrip("-"))

    def print(self, rows: Iterable[Row], usual: Sequence[str], noun: str, *, as_json: bool, as_csv: bool) -> None:
        if self._order:
            rows = sort_rows(rows, self._order, descending=self._sort.startswith("-"))
        adds = not self._named or self._choice.startswith("+")
        keys = list(dict.fromkeys([*usual, *self._named] if adds else self._named))
        if as_json:
            print_json_rows(({key: row[key] for key in keys} for row in rows) if self._choice else rows)
        elif as_csv:
            print_csv(rows, keys if self._choice else list(self._known))
        else:
            print_counts(in_order(self._print_table(rows, keys)), noun)

    def _print_table(self, rows: Iterable[Row], keys: Sequence[str]) -> Counter[str]:
        """Return how many rows are in each state."""
        states, columns = Counter[str](), [(key, self._known[key]) for key in keys]

        def cells_of(row: Row) -> list[str]:
            states[row["state"]] += 1
            if "task_states" in row:
                return [cell_text(row, key, self._known) for key in keys]
            return ["" if row[key] is None else column.show(row[key]) for key, column in columns]

        cells = map(cells_of, rows)
        if first := next(cells, None):
            right = [at for at, (_, column) in enumerate(columns) if column.is_number]
            state_at = keys.index("state") if "state" in keys else None
            print_table([column.title for _, column in columns], chain([first], cells), right, state_at)
            print()
        return states

    def _key(self, name: str) -> str:
        """From a column's key, or from its title."""
        wanted = name.strip().lower()
        titles = {column.title.lower().replace(" ", "_"): key for key, column in self._known.items()}
        key = wanted if wanted in self._known else titles.get(wanted) or _ALIASES.get(wanted, "")
        if key not in self._known:
            raise SgetoolsError(f"there is no column {name!r}.{suggestion(name, self._known)} --help lists them.")
        return key


def print_counts(states: dict[str, int], noun: str) -> None:
    total = sum(states.values())
    print(f"{total} {noun}{'s' * (total != 1)}: {format_counts(states)}" if total else f"No {noun}s.", flush=True)
