"""The `[[signature]]` tables of sgetools.toml, by which a site adds to the signatures and causes."""

from __future__ import annotations

import re
from typing import NamedTuple

from sgetools.diagnosis.causes import CAUSES, Cause
from sgetools.diagnosis.signatures import BOTH, ERRORS, SIGNATURES, SITES, Signature
from sgetools.settings.tables import SettingsError, Table

MAX_SIGNATURES = 200
_KEYS = ("cause", "text", "pattern", "stdout", "exit_status", "message", "advice", "retryable")


class Additions(NamedTuple):
    signatures: tuple[Signature, ...] = ()
    causes: dict[str, Cause] = {}

    @property
    def table(self) -> tuple[Signature, ...]:
        """All signatures, the site's first."""
        return (*self.signatures, *SIGNATURES)


def site_signatures(document: Table) -> Additions:
    """Return the site's additions. Raises SettingsError at a mistake."""
    tables = document.tables("signature", _KEYS)
    if len(tables) > MAX_SIGNATURES:
        document.fail("signature", f"there are more than the limit of {MAX_SIGNATURES}.")
    signatures, causes = [], dict[str, Cause]()
    for table in tables:
        name = table.text("cause")
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            table.fail("cause", f"{name!r} is not one word in lower case, such as no_licence.")
        known = causes.get(name) or CAUSES.get(name) or Cause(name, table.text("message"), "")
        cause = causes[name] = known._replace(
            wording=table.text("message", known.wording).strip().rstrip("."),
            remedy=table.text("advice", known.remedy),
            is_retryable=table.flag("retryable", known.is_retryable),
        )
        signatures.append(_signature(table, cause))
    return Additions(tuple(signatures), causes)


def usable_site_signatures(document: Table) -> Additions:
    """Return the site's additions, or none if they have a mistake. `sgetools policy check` names that."""
    try:
        return site_signatures(document)
    except SettingsError:
        return Additions()


def _signature(table: Table, cause: Cause) -> Signature:
    words, pattern = table.text("text", ""), table.text("pattern", "")
    try:
        fits_anything = re.search(pattern, "") and not words.strip()
    except (re.error, OverflowError, RecursionError) as error:
        table.fail("pattern", f"not a regular expression: {error}.")
    if fits_anything:
        table.fail("text", "every line would fit. Give the text that the line holds, or a pattern.")
    if "\n" in words:
        table.fail("text", "takes a part of one line.")
    if "\xa0" in words + pattern:
        table.fail("text" if "\xa0" in words else "pattern", "holds a no-break space. Type a plain one in its place.")
    statuses = frozenset((table.whole_number("exit_status", None, 1, 255),)) if "exit_status" in table else None
    stream = BOTH if table.flag("stdout", False) else ERRORS
    what = "a line that this cluster knows"
    row = Signature(SITES + cause.name, cause.name, what, words, pattern, statuses=statuses, stream=stream)
    return row._replace(wording=cause.wording)
