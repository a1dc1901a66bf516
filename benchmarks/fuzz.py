"""Mutated real input for each of the project's parsers, under a cap on memory and time.

Usage: scripts/bench fuzz [CPU_SECONDS_EACH [NAME...]]. The tests give the same parsers a few hundred cases each.
A parser may refuse its input with a SgetoolsError. Any other exception is a fault.
"""

import atexit
import contextlib
import json
import random
import resource
import shlex
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from support import CAPTURES, CHECKOUT, ENGINES

from sgetools.actions.qsub_command import qsub_environment, qsub_options
from sgetools.diagnosis import accounted, advice, kernel_log, rules
from sgetools.diagnosis.output import Output, dead_step, last_failure
from sgetools.diagnosis.recording import make_record
from sgetools.diagnosis.script import parse_script
from sgetools.diagnosis.site_signatures import site_signatures
from sgetools.diagnosis.start_failures import not_started
from sgetools.errors import SgetoolsError
from sgetools.gridengine import (
    accounting,
    complexes,
    execd_log,
    hosts,
    job_details,
    job_list,
    messages,
    packed_job,
    ranges,
    reporting,
    reservations,
    schedule,
    values,
    verification,
)
from sgetools.gridengine.accounting_totals import Successes
from sgetools.gridengine.attributes import parse_attributes
from sgetools.gridengine.inventory import Inventory
from sgetools.gridengine.qmaster_log import parse_logged_event
from sgetools.gridengine.spool import JobSpool
from sgetools.history.facts import Facts
from sgetools.history.reconcile import reconcile
from sgetools.history.sources import Sources
from sgetools.home.places import Home
from sgetools.jsv import Job, Reject
from sgetools.jsv.configuration import parse_jsv
from sgetools.jsv.job import acceptance
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.protocol import Conversation, Submission, encode_answer
from sgetools.jsv.qsub_options import submission_for
from sgetools.node import attempt_setup as attempts
from sgetools.node import gather
from sgetools.placement.never import why_never
from sgetools.placement.offer import Offer
from sgetools.placement.request import Request, slot_ranges
from sgetools.placement.room import Room
from sgetools.records import abort_reason, reruns, submissions
from sgetools.records.lookup import ReasonFile
from sgetools.settings.loading import parse_settings
from sgetools.system.text import decode
from sgetools.views.job_reference import parse_reference, parse_selection
from sgetools.views.job_row import row_of
from sgetools.views.page.row_filter import RowFilter
from sgetools.views.why import explain

COMPLEXES = complexes.parse_complexes((CAPTURES / "soge-8.1.9/qconf-sc.txt").read_text())
POLICIES = [path.read_bytes() for path in sorted(CHECKOUT.glob("examples/policies/*.toml"))]
RULES = [
    rule
    for text in POLICIES
    for rule in parse_jsv(parse_settings(Home("/"), text).document, COMPLEXES, "/", None, "").policy.rules
]
SCRATCH = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, SCRATCH)
TOKENS = [bytes([byte]) for byte in b'\n:=,0\0\xff"<[{ %/.']
TOKENS += [b"-1", b"nan", b"inf", b"1e999", b"9" * 30, b"9" * 11, b"null", b"[]", b"true", "²".encode()]


def captured(pattern):
    return [path.read_bytes() for path in sorted(CAPTURES.glob(pattern))]


def lines_of(pattern):
    return [line for text in captured(pattern) for line in text.splitlines()]


def read_accounting(data):
    Successes(["owner"], (0, float("inf")), None, None, with_use=True).add(data)
    for entry in filter(None, accounting.parse_entries(data, [data])):
        assert accounted.outcome_from(entry) == accounted.record_from(entry).outcome
        show(Facts(entry.job_id, [entry, entry]))


def show(facts):
    for job in reconcile(facts):
        json.dumps([row_of(job), *(answer.as_json() for answer in explain(job, Sources(None, None)))], allow_nan=False)


def read_job_log(data):
    if event := reporting.parse_job_event(data):
        show(Facts(event.job_id, events=[event]))


def read_log(data):
    parsed = list(filter(None, map(messages.parse_message, decode(data).split("\n"))))
    list(execd_log.parse_events(parsed)), list(map(parse_logged_event, parsed))


def read_qstat(data):
    for parse in (
        job_list.parse_job_list,
        job_details.parse_job_details,
        job_details.parse_submitted_job,
        hosts.parse_hosts,
        hosts.parse_queue_instances,
        reservations.parse_reservations,
    ):
        parse(decode(data))


def read_settings(data):
    document = parse_settings(Home("/"), data).document
    advice.site_advice(document), site_signatures(document)
    job = Job(
        submission_for(["-l", "h_vmem=1G,h_rt=9999,gpu=1", "-pe", "smp", "4"], "alice", "users", COMPLEXES), COMPLEXES
    )
    with contextlib.suppress(Reject):
        apply_rules(parse_jsv(document, COMPLEXES, "/", None, "").policy.rules, job)


def read_submission(data):
    conversation = Conversation()
    conversation.greet(wants_environment=True)
    conversation.receive(data)
    if isinstance(submission := conversation.next_event(), Submission):
        with contextlib.suppress(Reject):
            apply_rules(RULES, job := Job(submission, COMPLEXES))
            encode_answer(acceptance(job))


def read_spool(data):
    """A user's text can add to `config`, and the job can write `trace`, `error` and `exit_status`."""
    directory, real = SCRATCH / "active_jobs/5.1", CAPTURES / "soge-8.1.9/jobs/h_cpu.5.1"
    if not directory.exists():
        shutil.copytree(real, directory)
    for name in ("config", "trace", "error", "exit_status"):
        (directory / name).write_bytes(data)
    spool = JobSpool(str(directory))
    evidence = gather.read_evidence(spool, attempts.read_attempt(spool, None))
    assert abort_reason.parse_record(abort_reason.dump_record(make_record(evidence, rules.diagnose(evidence))))


def read_schedule(data):
    (SCRATCH / "schedule").write_bytes(data)
    schedule.latest_debits(str(SCRATCH / "schedule"), 1, 1), schedule.reserved_starts(str(SCRATCH / "schedule"))


def read_record(data):
    record = abort_reason.parse_record(data)
    show(Facts(record.job_id, files=[ReasonFile(record)]))


def read_packed_job(data):
    if fields := packed_job.parse_packed_job(data):
        assert isinstance(fields["JB_job_number"], int)


def read_kept(data):
    """Their owner can change these files."""
    submissions.parse_runs(data, bool), [rerun.task_numbers for rerun in reruns.parse_reruns(data)]
    job = submissions.parse_submission(data)
    qsub_options(job, []), qsub_environment(job, {}), job.task_range


def read_cell(data):
    """What the reasons for waiting rest on."""
    verification.parse_verdicts(text := decode(data), [1, 2, 3])
    queues = {"all.q": parse_attributes(text) | {"hostlist": "node1"}}
    hosts = {"node1": {"complex_values": "gpu=4,scratch=9G", "load_values": "num_proc=2"}}
    environments = {"smp": {"slots": "99", "allocation_rule": "$pe_slots"}}
    room = Room(Offer(Inventory(list(COMPLEXES), queues, hosts, {}, environments, quotas=text)))
    for resources in ((), (("gpu", "5"), ("h_rt", "999999"))):
        why_never(room, Request("alice", ("users",), resources=resources, pe="smp", slots=slot_ranges("2-4")))


def read_typed_words(data):
    text = decode(data)
    for parse in (values.parse_number, ranges.parse_ranges, parse_reference, parse_selection, RowFilter):
        with contextlib.suppress(SgetoolsError):
            parse(text)
    submission_for([word for word in text.replace("\0", "").split() if word != "-@"], "a", "b", COMPLEXES)


def read_last_words(data):
    last_failure(output := Output(decode(data), decode(data), is_csh=True), 1), dead_step(output)
    parse_script(decode(data), "/bin/csh"), not_started("", decode(data), "")
    list(kernel_log.parse_kernel_log(decode(data), 0))


KERNEL = b"""6,1,5000,-;oom-kill:constraint=X,task_memcg=/a,task=b,pid=42,uid=1
3,2,5001,-;Out of memory: Killed process 42 (b) total-vm:2kB, UID:1
[ 12.5] a[88]: segfault at 7ffd1c5feff8 ip 55d0 sp 00007ffd1c5ff000 error 6\nMemoryError\n"""
PRINTED = [
    "\n".join(run["errors"] + run["output"]).encode()
    for run in json.loads((CHECKOUT / "tests/programs/recorded.json").read_text()).values()
]
WORDS = [
    b"1.5G",
    b"1:30:00",
    b"1-100:2,7",
    b"run.o12.3",
    b"user:a* priority:>0.5",
    b"-l h_rt=1::,scr=1G -pe smp 2-4 -t 1-9:2",
]
PARSERS = {
    "accounting": (read_accounting, lines_of("*/accounting*")),
    "reporting": (read_job_log, lines_of("*/reporting*")),
    "messages": (read_log, captured("*/*-messages")),
    "xml": (read_qstat, captured("*/*.xml")),
    "complexes": (lambda data: complexes.parse_complexes(decode(data)), captured("*/qconf-sc.txt")),
    "settings": (read_settings, [*POLICIES, (CHECKOUT / "tests/formats/1/sgetools.toml").read_bytes()]),
    "protocol": (read_submission, [job for text in captured("*/jsv-input.txt") for job in text.split(b"START\n")]),
    "spool": (
        read_spool,
        captured("*/jobs/h_cpu.5.1/config") + captured("*/jobs/*.17.1/error") + captured("*/jobs/qdel.*/trace"),
    ),
    "schedule": (read_schedule, captured("*/schedule")),
    "record": (read_record, [(CHECKOUT / "tests/formats/1/abort_reason").read_bytes()]),
    "packed job": (read_packed_job, captured("*/packed-job")),
    "kept": (
        read_kept,
        [(CHECKOUT / "tests/formats/1" / name).read_bytes() for name in ("submission", "runs", "reruns")],
    ),
    "cell": (
        read_cell,
        [
            b"".join(captured(f"{engine}/{name}")[0] for name in ("qconf-srqs.txt", "qconf-sq.txt", "qalter-w-v.txt"))
            for engine in ENGINES
        ],
    ),
    "typed words": (read_typed_words, WORDS),
    "output and kernel log": (read_last_words, [KERNEL, *PRINTED]),
}


def mutate(data, generator):
    for _ in range(generator.randint(1, 4)):
        at = generator.randint(0, len(data))
        digits = len(data[at:]) - len(data[at:].lstrip(b"0123456789."))
        piece = generator.choice(
            (
                generator.choice(TOKENS),
                generator.choice(TOKENS),
                b"",
                data[at : at + 40] * generator.choice((2, 2, 2, 300)),
            )
        )
        data = data[:at] + piece + data[at + generator.choice((0, 1, digits, digits, 20)) :]
    return data


def try_one(name, generator):
    parse, seeds = PARSERS[name]
    data = mutate(generator.choice(seeds), generator)
    try:
        parse(data)
    except SgetoolsError:
        pass
    except BaseException:
        print(f"{name} fails on {shlex.quote(repr(data[:3000]))}", file=sys.stderr)
        raise


def too_slow(*_):
    raise TimeoutError("one input took more than 2 s of CPU")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20,) * 2)
    signal.signal(signal.SIGPROF, too_slow)
    for name in sys.argv[2:] or PARSERS:
        generator, deadline, cases = random.Random(), time.process_time() + float((sys.argv[1:] or [120])[0]), 0
        while time.process_time() < deadline:
            signal.setitimer(signal.ITIMER_PROF, 2)
            try_one(name, generator)
            cases += 1
        print(f"{name}: {cases} cases, no fault", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
