"""The hosts that the last half hour's records speak against."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from sgetools.diagnosis.host_blame import Run, blame_hosts
from sgetools.diagnosis.reasons import PERSON, reason_named
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.failures import SENT_BACK
from sgetools.gridengine.health import Health
from sgetools.gridengine.host_names import short_name
from sgetools.history.attempt import Attempt
from sgetools.history.period import latest_spans, read_entries, read_spans
from sgetools.history.queue import Queue
from sgetools.history.sources import Sources
from sgetools.records.host_health import read_resumption
from sgetools.system.files import list_if_present

FAILING = "failing"
_WINDOW = 1800
# These are not the doing of the host that they are accounted to. The limits that a slow host makes a job reach are.
_NOT_THE_HOSTS = ("reservation_ended", "parallel_task_failed", "unknown")
_LIMITS_OF_A_SLOW_HOST = ("", "h_rt", "s_rt")


def read_failing_hosts(sources: Sources) -> dict[str, Health]:
    """Return them by short name. What happened before an admin put a host back does not count against it."""
    since, home = time.time() - _WINDOW, sources.home
    resumed = {host: read_resumption(home, host) for host in list_if_present(home.resumed)} if home else {}

    def runs(endings: Iterable[tuple[Entry, str]]) -> Iterator[Run]:
        for entry, failure in endings:
            host, ended = short_name(entry.host), entry.end_time or entry.written_about
            is_overruled = failure and (own := resumed.get(host)) and ended < own.time
            if ended >= since and host and not (entry.pe_task or entry.failed in SENT_BACK or is_overruled):
                yield Run(host, entry.owner, entry.name, ended, failure)

    spans = latest_spans(sources, since)[0]
    # Finding each failure's reason takes far longer, so that is done only where there may be something to find.
    if not blame_hosts(runs((entry, "" if entry.succeeded else "?") for entry in read_entries(sources, spans))):
        return {}
    jobs = read_spans(sources, Queue({}, {}, set()), spans, since)
    attempts = filter(_tells_of_its_host, (each for job in jobs for own in job.ended.values() for each in own))
    blamed = blame_hosts(runs((each.entry, each.outcome.label if each.is_abort else "") for each in attempts))
    return {host: Health(FAILING, int(blame.since), blame.words) for host, blame in blamed.items()}


def _tells_of_its_host(attempt: Attempt) -> bool:
    reason, limit = attempt.outcome.reason, attempt.outcome.limit
    is_another_doing = reason in _NOT_THE_HOSTS or reason_named(reason).fault == PERSON
    return attempt.is_accounted and not is_another_doing and limit in _LIMITS_OF_A_SLOW_HOST
