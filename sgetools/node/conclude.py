"""The one function through which the epilog and the watcher end an attempt."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import Home, NodeState, attempt_name
from sgetools.node import judged, outbox
from sgetools.records.store import ALLOCATION_SUFFIX, WARNING_SUFFIX, RecordStore
from sgetools.settings.loading import Settings

if TYPE_CHECKING:
    from sgetools.diagnosis.evidence import Evidence
    from sgetools.diagnosis.record import Record


def conclude(
    spool: JobSpool | None, evidence: Evidence | None, home: Home, node: NodeState, settings: Settings
) -> Record | None:
    """Judge an attempt that has ended, post what is kept of it, and mark it as judged. Return its record, if any.

    An attempt that plainly succeeded needs no `evidence`, and is spared the import of the rules. One that only execd's
    log tells of has no `spool`. With both, it may wait some seconds for qmaster or a user's file.
    """
    store, record, content = RecordStore(settings.records), None, b""
    if spool and spool.spans_hosts:
        from sgetools.records.allocations import dump_allocation

        name = attempt_name(spool.task, spool.dispatched, spool.host) + ALLOCATION_SUFFIX
        outbox.post(node, store, name, dump_allocation(spool.slots_by_host))
    if evidence:
        from sgetools.node.aborts import judge
        from sgetools.records.abort_reason import dump_record

        if record := judge(spool, evidence, home, node, settings):
            name = evidence.attempt.name + WARNING_SUFFIX * (record.reason == "completed")
            outbox.post(node, store, name, content := dump_record(record))
    if attempt := (evidence.attempt if evidence else spool):
        judged.mark(node, attempt.task, attempt.dispatched, content)
    return record
