"""From what the sources say to what happened, from plain values."""

import pytest
from histories import T, details, entry, event, file, listed, logged, timeless

from sgetools.gridengine.job_details import TaskDetails
from sgetools.history.corrections import CORRECTIONS
from sgetools.history.facts import Facts
from sgetools.history.reconcile import reconcile

KILLED, SECOND = entry(100, 137), (72, 100, 160)
H_RT = "-l h_rt=60"
TASK_TIMES = (20, 20, 69)
H_CPU = "-l h_cpu=40"
SPENT = entry(0, 0, TASK_TIMES, pe_task="1.n2", cpu=40, category=H_CPU)
DEAD_TASK = file("signal", TASK_TIMES, pe_task_id="1.n2")


def job_of(*sources, **more):
    (job,) = reconcile(Facts(7, *sources, **more))
    return job


def told(job, task=1):
    """Each attempt's label, with `?` if it is inferred, and who gave the order."""
    verdicts = ((attempt.outcome.label, attempt.record.verdict) for attempt in job.ended[task])
    return [label + "?" * (v.confidence == "inferred") + (f" by {v.by}" if v.by else "") for label, v in verdicts]


def killed_together(count, hosts, apart=0, **changes):
    return [
        entry(100, 137, (0, 10, 70 + apart * task), task, host=f"n{task % hosts}", **changes)
        for task in range(1, count + 1)
    ]


# By the correction that decides, or that must keep out: the facts, and what is told of task 1.
CASES = {
    "": [
        (Facts(7, [entry()]), ["completed"]),
        (Facts(7, [KILLED]), ["signal SIGKILL?"]),
        (Facts(7, [KILLED], [file("out_of_memory")]), ["out_of_memory"]),
        (Facts(7, [entry(0, 1)], [file("unknown")]), ["exit_status 1"]),
        (Facts(7, [entry(19)], [file("unknown", confidence="observed")]), ["unknown"]),
        (Facts(7, files=[file("deleted")]), ["deleted?"]),
        (Facts(7, [entry()], [file("completed", warning="A step died.")]), ["completed"]),
        (Facts(7, [entry(15)], [file("completed", warning="A step died.")]), ["unknown?"]),
        (Facts(7, [entry(21, 0, (None, None, None))]), ["host_failure"]),
    ],
    "sent_back": [
        (Facts(7, [timeless(), entry(times=SECOND)], [file("deleted")]), ["rescheduled", "completed"]),
        (Facts(7, [entry(25, 137, deleted_by="root@m")], [file("deleted")]), ["rescheduled by root"]),
        (Facts(7, [entry(24, 137)], [file("signal")]), ["rescheduled"]),
        (Facts(7, [entry(25, 99)], [file("exit_status")]), ["exit_status 99"]),
        (Facts(7, [timeless()], [file("host_failure")]), ["host_failure"]),
    ],
    "deleted_by_someone": [
        (Facts(7, [KILLED], [file("deleted")], [event("deleted", 69)]), ["deleted by bea"]),
        (Facts(7, [KILLED], events=[logged("deleted", 69)]), ["deleted by root"]),
        (Facts(7, [KILLED], events=[logged("deleted", 69), event("deleted", 69)]), ["deleted by bea"]),
        (Facts(7, [KILLED._replace(deleted_by="cy@login")], [file("deleted")]), ["deleted by cy"]),
        (Facts(7, [entry(100, 143)], events=[event("deleted", 69)]), ["deleted by bea"]),
        (Facts(7, [entry(0, 3)], events=[event("deleted", 69)]), ["deleted by bea"]),
        (Facts(7, [entry(0, 3)], [file("exit_status")], [event("deleted", 69)]), ["exit_status 3"]),
        (Facts(7, [entry()], events=[event("deleted", 69)]), ["completed"]),
        (Facts(7, [KILLED], events=[event("deleted", 99)]), ["signal SIGKILL?"]),
        (Facts(7, [entry(100, 137, task=1)], events=[event("deleted", 69)]), ["deleted by bea"]),
        (Facts(7, [entry(100, 137, task=1)], events=[event("deleted", 69, task=2)]), ["signal SIGKILL?"]),
    ],
    "ended_by_a_parallel_task": [
        (Facts(7, [KILLED], [DEAD_TASK, file("deleted")]), ["parallel_task_failed"]),
        (
            Facts(7, [entry(100, 139, TASK_TIMES, pe_task="1.n2"), KILLED], events=[logged("task_failed", 69, "1.n2")]),
            ["parallel_task_failed"],
        ),
        (
            Facts(7, [entry(46, 137, TASK_TIMES, pe_task="1.n2"), entry(0, 1)]), ["parallel_task_failed h_vmem"],
        ),
        (Facts(7, [entry(100, 137, TASK_TIMES, pe_task="1.n2"), KILLED]), ["signal SIGKILL?"]),
        (Facts(7, [entry()], [DEAD_TASK]), ["completed"]),
    ],
    "rank_at_its_cpu_limit": [
        (Facts(7, [SPENT, entry(0, 137)]), ["parallel_task_failed h_cpu?"]),
        (Facts(7, [SPENT], [file("exit_status", exit_status=152)]), ["parallel_task_failed h_cpu?"]),
        (
            Facts(7, [entry(0, 137, pe="mpi", cpu=41, category=H_CPU)], [file("exit_status", cpu=1)]),
            ["parallel_task_failed h_cpu?"],
        ),
        (Facts(7, [SPENT, entry(0, 1)]), ["exit_status 1"]),
        (Facts(7, [SPENT._replace(cpu=9), entry(0, 137)]), ["exit_status 137"]),
        (Facts(7, [SPENT._replace(cpu=80, wallclock=9), entry(0, 137)]), ["exit_status 137"]),
    ],
    "limit_in_accounting": [
        (Facts(7, [entry(37, 137, category=H_RT)], [file("deleted")]), ["limit_exceeded h_rt?"]),
        (Facts(7, [entry(37, 137, reservation=3)], [file("deleted")]), ["reservation_ended?"]),
        (Facts(7, [entry(100, 137, category=H_RT)], [file("deleted")]), ["deleted?"]),
    ],
    "killed_with_its_array": [
        (Facts(7, killed_together(100, 20)), ["deleted?"]),
        (Facts(7, killed_together(100, 20), task=1), ["deleted?"]),
        (Facts(7, killed_together(100, 1)), ["signal SIGKILL?"]),
        (Facts(7, killed_together(4, 4)), ["signal SIGKILL?"]),
        (Facts(7, killed_together(100, 20, apart=1)), ["signal SIGKILL?"]),
        (Facts(7, killed_together(100, 20, category=H_RT)), ["limit_exceeded h_rt?"]),
        (Facts(7, killed_together(100, 20), [file("signal", task=1)]), ["signal SIGKILL"]),
    ],
    "killed_and_queued_again": [
        (Facts(7, files=[file("deleted")], listed=[listed("Rq", 70)]), ["rescheduled?"]),
        (Facts(7, files=[file("deleted")], listed=[listed("Rr", 75)], details=details(70)), ["rescheduled?"]),
        (Facts(7, [entry(times=SECOND)], [file("deleted")]), ["rescheduled?", "completed"]),
        (Facts(7, files=[file("deleted")], listed=[listed("dr", 10)], details=details()), ["deleted?"]),
    ],
    "start_failure_in_the_log": [
        (Facts(7, [entry(28)], events=[logged("start_failed", 70, "no /x", 1, failed=28)]), ["start_failed"]),
    ],
}  # fmt: skip


@pytest.mark.parametrize("facts, expected", [case for cases in CASES.values() for case in cases])
def test_reasons(facts, expected):
    (job,) = reconcile(facts)
    assert told(job) == expected


@pytest.mark.parametrize("correction", CORRECTIONS, ids=lambda correction: correction.__name__)
def test_each_correction_has_a_case_that_needs_it(correction, monkeypatch):
    facts, _ = CASES[correction.__name__][0]
    whole = reconcile(facts)
    monkeypatch.setattr("sgetools.history.corrections.CORRECTIONS", [c for c in CORRECTIONS if c is not correction])
    assert reconcile(facts) != whole


def test_the_file_has_the_last_word_and_accounting_fills_it_in():
    job = job_of([entry(37, 137, category=H_RT)], [file("limit_exceeded", limit="h_rt", cpu=9)])
    (attempt,) = job.ended[1]
    record = attempt.record
    assert (record.verdict.message, record.cpu) == ("The host says limit_exceeded.", 9) and attempt.path
    assert (record.verdict.limit_value, record.exit_status, record.peak_vmem) == (60, 137, 1 << 20)


def test_a_forced_deletion_gives_the_file_no_exit_status():
    (attempt,) = job_of([entry(wallclock=0, cpu=0, max_rss=0)], [file("host_failure", (0, None, 90))]).ended[1]
    assert (attempt.outcome.reason, attempt.record.exit_status) == ("host_failure", None)


def test_a_rescheduled_attempt_gets_its_times_from_its_file():
    (attempt,) = job_of([timeless()], [file("deleted", exit_status=137)]).ended[1]
    assert (attempt.entry.wallclock, attempt.entry.exit_status) == (60, 137)
    assert (attempt.entry.submission_time, attempt.entry.start_time, attempt.entry.end_time) == (T, T + 10, T + 70)


def test_qmasters_log_says_why_the_latest_attempts_did_not_start():
    entries = [entry(28, times=(0, end, end)) for end in (10, 20, 30)]
    causes = [logged("start_failed", end, f"no /{end}", 1, failed=28) for end in (20, 30)]
    messages = [attempt.record.verdict.message for attempt in job_of(entries, events=causes).ended[1]]
    assert [message.partition("entered")[2] for message in messages] == [".", " (no /20).", " (no /30)."]


@pytest.mark.parametrize(
    "sources, expected, when",
    [
        ({}, ["deleted by bea"], " before it started."),
        ({"events": [event("sent", 5)]}, ["deleted by bea"], "by bea."),
        ({"entries": [entry(25, 137)]}, ["rescheduled", "deleted by bea"], " after it was sent back to the queue."),
        ({"entries": [entry(25, 99)]}, ["exit_status 99", "deleted by bea"], " after it was sent back to the queue."),
        ({"entries": [entry(28)]}, ["start_failed"], "entered."),
    ],
)
def test_a_deletion_in_the_queue(sources, expected, when):
    job = job_of(**sources | {"events": [*sources.get("events", ()), event("deleted", 99)]})
    assert told(job) == expected and job.ended[1][-1].record.verdict.message.endswith(when)


def test_a_deletion_is_no_attempt_while_the_job_is_listed_or_if_it_names_no_task_of_an_array():
    assert job_of(events=[event("deleted", 99)], listed=[listed("dr", 10)], details=details()).ended == {}
    assert list(job_of([entry(task=4)], events=[event("deleted", 99), event("deleted", 99, 6)]).ended) == [4, 6]


@pytest.mark.parametrize(
    "error, expected",
    [
        ("can't chdir to /x", "start_failed?"),
        ("exit_status of job start = 100", "exit_status 100"),
        ("", "start_failed"),
    ],
)
def test_an_error_that_is_not_yet_accounted(error, expected):
    job = job_of(listed=[listed("Eqw")], details=details()._replace(tasks={1: TaskDetails(errors=(error,))}))
    assert told(job) == [expected] and not job.ended[1][0].was_dispatched and job.last_aborts() == job.ended[1]


def test_an_array_that_is_known_only_from_files_may_lack_its_successes():
    failure = file("exit_status", task=3)
    assert job_of(files=[failure]).may_lack_successes
    assert not job_of([entry(0, 1, task=3)], [failure]).may_lack_successes


ARRAY = [entry(task=1), entry(0, 1, task=3), entry(25, 137, task=5)]
IN_THE_QUEUE = {"listed": [listed("r", 80, [range(5, 6)]), listed("qw", 0, [range(9, 20, 2)])]}


@pytest.mark.parametrize(
    "sources, expected",
    [
        ({"entries": [entry(0, 1)], "listed": [listed("r", 10)]}, {"failed": 1}),
        ({"files": [file("signal")], "listed": [listed("r", 9)], "details": details()}, {"failed": 1}),
        ({"entries": [entry(25, 99, (0, 10, 10))], "listed": [listed("Rr", 10)]}, {"running": 1}),
        ({"details": details()}, {"unknown": 1}),
        ({"entries": [entry(25, 137)]}, {"failed": 1}),
        ({"files": [file("exit_status", exit_status=99)]}, {"unknown": 1}),
        ({"entries": [entry(25, 137)], "queue_is_away": True}, {"unknown": 1}),
        ({"entries": [entry(0, 1)], "queue_is_away": True}, {"failed": 1}),
        (
            {"entries": ARRAY, "details": details(0, range(1, 20, 2)), **IN_THE_QUEUE},
            {"running": 1, "pending": 6, "unknown": 1, "failed": 1, "completed": 1},
        ),
        ({"entries": ARRAY, "details": details(0, range(1, 20, 2)), **IN_THE_QUEUE, "task": 11}, {"pending": 1}),
        ({"entries": ARRAY, "details": details(0, range(1, 20, 2)), **IN_THE_QUEUE, "task": 7}, {"unknown": 1}),
        ({"entries": ARRAY, "details": details(0, range(1, 20, 2)), **IN_THE_QUEUE, "task": 8}, {}),
    ],
)
def test_states(sources, expected):
    job = job_of(**sources)
    states = [task.state for task in job.tasks()]
    assert job.count_states() == expected == {state: states.count(state) for state in states}


@pytest.mark.parametrize(
    "sources, step",
    [
        ({"entries": [entry(task=41)], "details": details(0, range(1, 101, 10))}, 10),
        ({"entries": [entry(0, 1, task=41)], "files": [file("exit_status", task=41, task_step=10)]}, 10),
        ({"entries": [entry(task=task) for task in (1, 21, 51)]}, 10),
        ({"entries": [entry(task=41)]}, 1),
    ],
)
def test_an_arrays_step(sources, step):
    assert job_of(**sources).task_step == step


@pytest.mark.parametrize(("status", "attempts"), [(0, 1), (99, 2)])
def test_a_parallel_job_that_is_sent_back_in_two_ways_has_one_attempt(status, attempts):
    job = job_of([timeless(pe="mpi"), entry(25, status, pe="mpi")])
    assert len(job.ended[1]) == attempts and job.ended[1][-1].entry.wallclock == 60
