"""What the owner is told of a job's end, by the epilog or by a watcher in its place."""

from __future__ import annotations

from sgetools.diagnosis.advice import advise, site_words
from sgetools.diagnosis.reasons import reason_named
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.suggestion import Suggestion, suggest
from sgetools.home.places import Home
from sgetools.node.job_output import tell
from sgetools.settings.loading import Settings
from sgetools.system.children import Errand
from sgetools.system.privileges import Account


def tell_owner(home: Home, admin: Account, settings: Settings, record: Record) -> None:
    """Add the reason and the advice to the job's error output."""
    verdict = record.verdict
    if settings.tell_user and (reason_named(record.reason).is_told or verdict.cause or verdict.warning):
        tell(*words_for_owner(home, admin, settings, record))


def words_for_owner(home: Home, admin: Account, settings: Settings, record: Record) -> list[str]:
    """Return the reason, the advice and where to learn more, as a host can know them."""
    verdict = record.verdict
    job, suggested = record.task.as_typed(is_array=bool(record.task_id)), suggest(record)
    if suggested.requests and _is_in_doubt(record, suggested, home, admin, settings):
        suggested = Suggestion()
    advice = advise(record, site_words(settings.document), suggested, is_in_error=None)
    return [f"job {job}: {verdict.warning or verdict.message}", *filter(None, [advice]), f"details: sgetools why {job}"]


def _is_in_doubt(record: Record, suggested: Suggestion, home: Home, admin: Account, settings: Settings) -> bool:
    from sgetools.node.doubt import is_in_doubt

    try:  # The home may hang.
        return bool(Errand(lambda: b"y" * is_in_doubt(record, suggested.requests, home, settings), admin).result(2))
    except OSError:
        return True
