"""`why`, `jobs`, `job`, `tasks`, `report` and the page tell one story, over generated histories in real files."""

import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import histories as h
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from sgetools.gridengine.cell import Cell
from sgetools.history.one_job import UnknownJob, read_job
from sgetools.history.qmaster import Qmaster
from sgetools.history.queue import read_queue
from sgetools.history.sources import Sources
from sgetools.home.places import Home
from sgetools.records.abort_reason import dump_record
from sgetools.records.store import RecordStore
from sgetools.views.job.overview import describe_job
from sgetools.views.job_filter import Filter
from sgetools.views.jobs import list_jobs
from sgetools.views.page.abort_history import read_abort_history
from sgetools.views.page.cluster import describe_cluster
from sgetools.views.report import report
from sgetools.views.tasks import TaskFilter, list_tasks
from sgetools.views.why import explain

# How an attempt ends: `failed`, the exit status, what its host concludes, and the truth.
ENDS = {
    "success": (0, 0, None, "completed"),
    "error": (0, 1, "exit_status", "exit_status"),
    "h_rt": (37, 137, "limit_exceeded", "limit_exceeded"),
    "h_rt, exiting 0": (0, 0, "limit_exceeded", "limit_exceeded"),
    "qdel": (100, 137, "deleted", "deleted"),
    "kill -9": (100, 137, "signal", "signal"),
    "a task died": (100, 137, "deleted", "parallel_task_failed"),
    "qmod -rj": (25, 137, "deleted", "rescheduled"),
    "qmod -rj, with no times": (25, 0, "deleted", "rescheduled"),
    "exit 99": (25, 99, "exit_status", "exit_status"),
}
AGAIN, FINAL = list(ENDS)[7:], list(ENDS)[:7]
IN_THE_QUEUE = {"r": "running", "qw": "pending"}


class PlainQueue(Qmaster):
    def __init__(self, history):
        super().__init__(None, print)
        self._history, self.is_away = history, history.queue_is_away

    def jobs(self, owners=()):
        return [] if self.is_away else self._history.listed

    def details(self, job_ids):
        return {job: known for job, known in self._history.details.items() if job in job_ids and not self.is_away}


class History:
    """What the sources would hold after some jobs, and the true reasons of the newest job with each number."""

    def __init__(self, draw):
        self.entries, self.files, self.events, self.listed, self.details, self.truth = [], [], [], [], {}, {}
        self.numbers = draw(st.lists(st.sampled_from((7, 8, 1007)), min_size=1, max_size=4))
        # After an entry with no times, one owner's two jobs are told apart only by a task that the older has finished.
        self._array = draw(st.sampled_from((range(1, 2), range(1, 7), range(2, 20, 3))))
        began = int(time.time()) - h.T - 50_000
        for at, number in enumerate(list(self.numbers)):
            self._add_job(draw, number, now := began + 10_000 * at, number in self.numbers[at + 1 :])
            if number in self.numbers[at + 1 :]:  # A number comes round again only after other jobs.
                self._add_attempt("success", (now, now, now + 5000), 0, {"job_id": 100 + at}, "n1")
                self.numbers.append(100 + at)
                self.truth[100 + at] = {1: ["completed"]}
        self.entries = [entry for _, entry in sorted(self.entries, key=lambda pair: pair[0])]
        self.queue_is_away, self.is_whole = False, draw(st.booleans())
        if not self.is_whole:
            self.entries = self.entries[: len(self.entries) - draw(st.integers(0, len(self.entries)))]
            self.files = [file for file in self.files if draw(st.booleans())]
            self.events, self.queue_is_away = self.events * draw(st.booleans()), draw(st.booleans())

    def _add_job(self, draw, number, now, is_replaced):
        tasks = draw(st.sampled_from((None, self._array)))
        own, submitted = {"job_id": number, "owner": draw(st.sampled_from(("ann", "bea")))}, now
        self.events.append(h.event("pending", now, 0, now, **own))
        truth, waiting = {}, []
        for task in tasks or [0]:
            last = draw(st.sampled_from(FINAL if is_replaced else [*FINAL, "qdel while waiting", *IN_THE_QUEUE]))
            ends = [*draw(st.lists(st.sampled_from(AGAIN), max_size=2)), last]
            now += draw(st.sampled_from((0, 200)))
            start = now
            for end in ends:
                if end in ENDS:
                    self._add_attempt(end, (submitted, start + 5, start + 65), task, own, f"n{len(self.entries) % 3}")
                    start += 66
                    submitted, now = (start, start) if end in AGAIN else (submitted, now)
                elif end in IN_THE_QUEUE:
                    waiting.append((end, start + 5, [range(task, task + 1)] * bool(task)))
                else:
                    self.events.append(h.event("deleted", start + 5, task, submitted, **own))
            truth[task or 1] = [ENDS[end][3] if end in ENDS else IN_THE_QUEUE.get(end, "deleted") for end in ends]
        self.truth[number] = truth
        if waiting:
            self.details[number] = h.details(submitted, tasks, **own)
            self.listed += [h.listed(code, at if code == "r" else submitted, only, **own) for code, at, only in waiting]

    def _add_attempt(self, end, times, task, own, host):
        failed, status, verdict, _ = ENDS[end]
        own = own | {"host": host}
        more = {"category": "-l h_rt=59"} if "h_rt" in end else {"pe": "mpi", "slots": 2} if "task" in end else {}
        if end == "a task died":
            there, its_times = own | {"host": "far"}, (times[1], times[1], times[2] - 1)
            self.entries.append((its_times[2], h.entry(100, 139, its_times, task, pe_task="1.far", **there | more)))
            self.files.append(h.file("signal", its_times, task or None, pe_task_id="1.far", **there))
        entry = (
            h.timeless(task=task, **own) if "no times" in end else h.entry(failed, status, times, task, **own | more)
        )
        self.entries.append((times[2], entry))
        if verdict:
            how = {"limit": "h_rt"} if "h_rt" in end else {"signal": "SIGKILL"} if status != 1 else {}
            self.files.append(h.file(verdict, times, task or None, exit_status=status, **own | how))
        if end == "qdel":
            self.events.append(
                h.event("deleted", times[2] - 1, task, times[0], job_id=own["job_id"], owner=own["owner"])
            )

    def write(self, root):
        (common := root / "default/common").mkdir(parents=True)
        (common / "accounting").write_text("".join(map(h.accounting_line, self.entries)))
        (common / "reporting").write_text("".join(map(h.job_log_line, sorted(self.events))))
        os.makedirs((store := RecordStore(f"{root}/home/records")).directory)
        for file in sorted(self.files, key=lambda file: file.end_time):
            store.write(path := store.path_of(os.path.basename(file.path)), dump_record(file.record))
            for directory in Path(path).parents[0], Path(path).parents[1]:
                os.utime(directory, (file.end_time + 1,) * 2)
        sources = Sources(Cell({"SGE_ROOT": str(root)}), Home(f"{root}/home"))
        sources.qmaster = PlainQueue(self)
        return sources


@pytest.fixture(autouse=True, scope="module")
def short_pieces():
    """So that a report's jobs lie across the pieces that its workers take."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sgetools.gridengine.journal.PIECE", 2000)
        patch.setattr("sgetools.history.tally._MOST_WORKERS", 1)
        yield


@settings(phases=[Phase.generate], report_multiple_bugs=False)  # Shrinking a history takes minutes.
@given(st.data())
def test_all_views_give_the_same_reasons_and_counts(data):
    history = History(data.draw)
    note(f"{history.truth=}\n" + "".join(map(h.accounting_line, history.entries)))
    with tempfile.TemporaryDirectory() as root:
        sources = history.write(Path(root))
        rows = list_jobs(sources, Filter())
        on_the_page = describe_cluster(sources, read_queue(sources.qmaster)).jobs.values()
        once_each = {id(row): row for table in on_the_page for row in table}.values()
        assert sorted(map(gist, rows)) == sorted(map(gist, once_each))
        told = Counter()
        for number in set(history.numbers):
            told += check_one_job(sources, history, number, [row for row in rows if row["job_id"] == number])
        reported = report(sources, ["reason"], Filter())
        counted = Counter({(row["reason"], row["limit"]): row["jobs"] for row in reported["rows"]})
        plotted = Counter()
        for (_, outcome), count in read_abort_history(sources).counts.items():
            plotted[outcome.reason, outcome.limit or None] += count
    assert reported["total"]["aborts"] == sum(row["failed_attempts"] for row in rows)
    assert plotted == counted or not any(entry.end_time for entry in history.entries)
    if history.is_whole:
        assert len(rows) == len(history.numbers) and not told - counted
        assert told == counted or len(history.truth) < len(history.numbers)


def gist(row):
    return str([row[key] for key in ("job_id", "owner", "state", "reason", "limit", "task_states", "failed_attempts")])


def check_one_job(sources, history, number, rows):
    """Returns the reasons that `why` gives for what a report counts."""
    try:
        job = read_job(sources, number)
        view = describe_job(sources, job)
    except UnknownJob:
        assert not history.is_whole
        return Counter()
    by_task = {}
    for answer in view.answers:
        by_task.setdefault(answer.record.task.number, []).append(answer)
    if history.is_whole:
        assert {task: [a.record.reason for a in own] for task, own in by_task.items()} == history.truth[number]
    tasks = list_tasks(job, TaskFilter())
    assert gist(view.parts) == gist(rows[-1]) and Counter(row["state"] for row in tasks) == rows[-1]["task_states"]
    assert [(row["task_id"], row["reason"]) for row in tasks] == [
        (t, own[-1].record.reason) for t, own in by_task.items()
    ]
    failures = Counter(row["diagnosis"] for row in tasks if row["reason"] not in ("completed", "running", "pending"))
    if any(failures) and not history.queue_is_away:
        assert failures[rows[-1]["diagnosis"]] == max(count for label, count in failures.items() if label)
    for task, own in by_task.items() if history.is_whole else ():
        assert [answer.label for answer in explain(read_job(sources, number, task), sources)] == [a.label for a in own]
    ran = (a.record for a in view.answers if a.record.host and a.record.reason != "running")
    return Counter((record.reason, record.verdict.limit) for record in ran)
