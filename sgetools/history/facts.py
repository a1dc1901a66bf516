"""What the sources say about one job number, before anything is made of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reporting import JobEvent
from sgetools.records.lookup import ReasonFile


class Facts(NamedTuple):
    """Each sequence is oldest first. Any source may be missing or late, and several jobs may have had the number."""

    job_id: int
    entries: Sequence[Entry] = ()
    files: Sequence[ReasonFile] = ()
    events: Sequence[JobEvent] = ()
    listed: Sequence[ListedJob] = ()
    details: JobDetails | None = None
    queue_is_away: bool = False
    """Whether qmaster could not be asked, so that an empty `listed` means nothing."""
    task: int = 0
    """The one task that is asked about. What is here of the others may be incomplete."""
