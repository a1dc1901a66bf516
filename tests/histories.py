"""Entries, files, events and lines of qstat from plain values. Times are seconds after T."""

from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reporting import JobEvent
from sgetools.records.lookup import ReasonFile

T = 1_700_000_000


def stamps(*times):
    return [0 if time is None else T + time for time in times]


def entry(failed=0, status=0, times=(0, 10, 70), task=0, **changes):
    """`times` are those of the submission, the start and the end."""
    submitted, start, end = stamps(*times)
    ran = end - start if start else 0
    use = (ran, 1.0, 512000.0, 1048576.0) if start else (0, 0, 0, 0)
    names = ("job", "ann", "", "all.q", "n1")
    return Entry(7, task, "", *names, submitted, start, end, failed, status, *use, 1, "", "", 0, "")._replace(**changes)


def timeless(failed=25, written=None, **changes):
    """What 8.1.9 writes for a rescheduled attempt. `written` is the end time of the next line."""
    place = {} if written is None else {"written_about": T + written, "written_by": T + written}
    return entry(failed, 0, (None, None, None), **place | changes)


def file(reason, times=(0, 10, 70), task=None, **changes):
    submitted, start, end = (time or None for time in stamps(*times))
    verdict = Verdict(reason, INFERRED if reason in ("deleted", "unknown") else OBSERVED, f"The host says {reason}.")
    verdict = verdict._replace(**{key: changes.pop(key) for key in Verdict._fields if key in changes})
    facts = {"job_name": "job", "owner": "ann", "host": "n1", "queue": "all.q", "wallclock": start and end - start}
    dispatched = T + changes.pop("dispatched", (start or end) - T)
    record = Record(7, verdict, task, submission_time=submitted, start_time=start, end_time=end, **facts)._replace(
        **changes
    )
    name = f"{record.job_id}-{task or 1}-{dispatched}000-{record.host}"
    return ReasonFile(record, f"/store/{name}{f'-{record.pe_task_id}' if record.pe_task_id else ''}")


def event(name, time, task=0, submitted=0, **changes):
    """A line of the job log."""
    message = {"deleted": "job deleted", "pending": "new job"}.get(name, name)
    return JobEvent(T + time, name, 7, task, "bea", "login", message, "job", "ann", T + submitted)._replace(**changes)


def logged(name, time, message="", task=0, **changes):
    """A line of qmaster's `messages`, which names no owner and no submission."""
    return JobEvent(T + time, name, 7, task, "root", "n1", message)._replace(**changes)


def listed(code, since=0, tasks=(), **changes):
    """`since` is the start of what runs, and the submission of what waits."""
    runs = "q" not in code
    place, times = (("all.q", "n1"), (0, T + since)) if runs else (("", ""), (T + since, 0))
    line = ListedJob(7, "job", "ann", "", code, *place, 1, list(tasks), *times, 0, 0.5, 0, 0, 0, {}, [])
    return line._replace(**changes)


def details(submitted=0, tasks=None, **changes):
    return JobDetails(7, "job", "ann", submission_time=T + submitted, task_range=tasks)._replace(**changes)


def accounting_line(e):
    times = ":".join(str(int(time)) for time in (e.submission_time, e.start_time, e.end_time))
    return (
        f"{e.queue}:{e.host}:g:{e.owner}:{e.name}:{e.job_id}:sge:0:{times}:{e.failed}:{e.exit_status}:{e.wallclock}:0:0:"
        f"{e.max_rss / 1024:f}{':0' * 14}:NONE:dept:{e.pe or 'NONE'}:{e.slots}:{e.task_id}:{e.cpu}:0:0:"
        f"{e.category or 'NONE'}:0.0:{e.pe_task or 'NONE'}:{e.max_vmem}:0:0\n"
    )


def job_log_line(e):
    return (
        f"{e.time}:job_log:{e.time}:{e.event}:{e.job_id}:{e.task_id or -1}:NONE::{e.user}:{e.host}:0:1024:"
        f"{e.submission_time}:{e.job_name}:{e.owner}:g::dept:sge:{e.message}\n"
    )
