"""`sgetools doctor --probe`: a real job on every host, through the JSV, the prolog, a kill and the record store."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from sgetools.admin.findings import ERROR, WARNING, Finding
from sgetools.admin.patient import Patient
from sgetools.diagnosis.record import Record
from sgetools.gridengine.cell import CommandFailed
from sgetools.records.lookup import find_files
from sgetools.records.store import RecordStore

_NO_PROLOG = 3
# It sleeps past its limit only if the prolog has done its work. No output file is needed to tell.
_SCRIPT = f'[ -n "$SGE_GRANTED_slots" ] && [ -n "$SGE_ABORT_REASON_FILE" ] || exit {_NO_PROLOG}; sleep 60'
_SUBMIT = "-terse -N sgetools-probe -o /dev/null -j y -wd / -r n -b y -shell no -l h_rt=2"


def probe(patient: Patient, options: Sequence[str], timeout: float) -> Iterator[Finding]:
    cell, store = patient.cell, RecordStore(patient.settings.records)
    waiting: dict[int, str] = {}
    try:
        for host in patient.hosts:
            try:
                printed = cell.run("qsub", *f"{_SUBMIT} -l hostname={host}".split(), *options, "/bin/sh", "-c", _SCRIPT)
                waiting[int(printed.split()[-1])] = host
            except CommandFailed as error:
                fix = "Probe as a user who may submit, with the options that the site requires after --."
                yield Finding(ERROR, "probe", f"no job could be submitted for {host}: {error}", fix)
        deadline = time.monotonic() + timeout
        while waiting and time.monotonic() < deadline:
            time.sleep(0.5)
            for job, host in list(waiting.items()):
                if files := find_files(store, job, None, []):
                    del waiting[job]
                    yield from _judge(files[-1].record, job, host, patient)
        for job, host in waiting.items():
            fix = f"If {host} is busy, try a longer --timeout. If it ran the job, its hooks cannot reach the home."
            yield Finding(WARNING, "probe", f"job {job} left no record from {host} within {timeout:g} s.", fix)
    finally:
        if waiting:
            cell.run("qdel", *map(str, waiting), check=False)


def _judge(record: Record, job: int, host: str, patient: Patient) -> Iterator[Finding]:
    if record.exit_status == _NO_PROLOG:
        fix = f"Check that {host} can run {patient.installation.python}, and that the queue has our prolog."
        yield Finding(ERROR, "probe", f"job {job} got no granted values on {host}.", fix)
    elif record.verdict.limit not in ("h_rt", "s_rt"):
        patient.cell.run("qdel", str(job), check=False)
        yield Finding(ERROR, "probe", f"job {job} on {host}: {record.verdict.message}", f"sgetools why {job}")
