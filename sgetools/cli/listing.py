"""A list of jobs or tasks, as `--columns`, `--sort`, `--json` and `--csv` ask for it."""

from __future__ import annotations

from collections.abc import Sequence

from sgetools.cli.common import print_json
from sgetools.cli.tables import print_csv, print_table
from sgetools.errors import SgetoolsError
from sgetools.system.text import suggestion
from sgetools.views.columns import Column, cell_text, format_counts
from sgetools.views.rows import Row, count_states, sort_rows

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

    def print(self, rows: Sequence[Row], usual: Sequence[str], noun: str, *, as_json: bool, as_csv: bool) -> None:
        if self._order:
            rows = sort_rows(rows, self._order, descending=self._sort.startswith("-"))
        adds = not self._named or self._choice.startswith("+")
        keys = list(dict.fromkeys([*usual, *self._named] if adds else self._named))
        if as_json:
            print_json([{key: row[key] for key in keys} for row in rows] if self._choice else rows)
        elif as_csv:
            print_csv(rows, keys if self._choice else list(self._known))
        else:
            if rows:
                self._print_table(rows, keys)
            print_counts(count_states(rows), noun)

    def _print_table(self, rows: Sequence[Row], keys: Sequence[str]) -> None:
        cells = [[cell_text(row, key, self._known) for key in keys] for row in rows]
        right = [at for at, key in enumerate(keys) if self._known[key].is_number]
        state_at = keys.index("state") if "state" in keys else None
        print_table([self._known[key].title for key in keys], cells, right, state_at)
        print()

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
