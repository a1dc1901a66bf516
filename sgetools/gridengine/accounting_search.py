"""Finding one job's records in accounting, from the end of the file and no further back than the job goes."""

from __future__ import annotations

from sgetools.gridengine.accounting import Entry, parse_entry
from sgetools.gridengine.journal import Journal

_STAMP = rb"(?:\d{9,}|0):"
_PATTERNS = (rb":%d:[^:\n]*:-?\d+:" + _STAMP * 3, rb'"job_number": ?%d\b')
# A record is written a little after its end time, and two hosts' clocks differ.
_SLACK = 120
_DAY = 86400
# A requeueing resets the submission time, and its own record may have no times: the job's past is then open.
_OPEN_PAST = 30 * _DAY


class Lineage:
    """Tells a job's records, offered newest first, from those of an older job that had its number."""

    def __init__(self, owner: str = "", submitted: float = 0, is_array: bool | None = None) -> None:
        """The arguments describe the job if it is still in the queue."""
        self.submitted = submitted
        self._owner = owner
        self._is_array = is_array
        self._past_is_open = False
        self._seen: set[int] = set()

    @property
    def earliest(self) -> float:
        return self.submitted and self.submitted - (_OPEN_PAST if self._past_is_open else _SLACK)

    def adopts(self, entry: Entry) -> bool:
        if self._owner not in ("", entry.owner) or self._is_array not in (None, bool(entry.task_id)):
            return False
        if entry.requeued:
            if entry.end_time and entry.end_time < self.earliest - _DAY:
                return False
        elif entry.time and entry.time < self.earliest or self._repeats(entry):
            return False
        self._owner, self._is_array = entry.owner, bool(entry.task_id)
        if entry.submission_time and not entry.pe_task:
            self._past_is_open &= entry.submission_time >= self.submitted
            self.submitted = min(self.submitted or entry.submission_time, entry.submission_time)
        self._past_is_open |= entry.requeued and not entry.submission_time
        if not entry.pe_task:
            self._seen.add(entry.task_id)
        return True

    def _repeats(self, entry: Entry) -> bool:
        """A final record ends its task, so nothing of the same job can have come after it."""
        final_again = not entry.pe_task and entry.task_id in self._seen
        return final_again and entry.submission_time < self.submitted


def entries_of(accounting: Journal, job_id: int, lineage: Lineage) -> list[Entry]:
    """Oldest first. Of two jobs with this number, the newer one's."""
    entries: list[Entry] = []
    for block_time, lines in accounting.search_backwards(job_id, _PATTERNS):
        for entry in filter(None, map(parse_entry, lines)):
            if entry.job_id == job_id:
                if not lineage.adopts(entry):
                    return entries[::-1]
                entries.append(entry)
        if 0 < block_time < lineage.earliest:
            break
    return entries[::-1]
