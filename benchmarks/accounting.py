"""why, report and tasks on a long accounting file, beside qacct."""

import os
import statistics

from histories import accounting_line, file, timeless
from measure import conclude, judge, show, timings, write_accounting
from support import SGETOOLS, Site

from sgetools.diagnosis.accounted import record_from
from sgetools.gridengine.accounting import parse_entry
from sgetools.home.places import attempt_name
from sgetools.records.abort_reason import dump_record
from sgetools.records.store import RecordStore

DAYS = 100


def measure(site, commands, repeat):
    runs = timings(site, commands, repeat, user=site.alice)
    seconds = {name: statistics.median(took for took, _ in results) for name, results in runs.items()}
    for name, took in seconds.items():
        show(name, took, "s")
    return seconds, {name: max(memory for _, memory in results) for name, results in runs.items()}


def give_every_abort_a_record(site, path):
    store = RecordStore(f"{site.home}/records")
    with path.open("rb") as lines:
        for entry in (parse_entry(line) for line in lines if line.split(b":", 13)[12] != b"0"):
            name = attempt_name(entry.task, int(entry.start_time * 1000), entry.host)
            store.write(store.path_of(name), dump_record(record_from(entry)))
            directory = store.job_directory(entry.job_id)
            for changed in (directory, os.path.dirname(directory)):
                os.utime(changed, (entry.end_time, entry.end_time))
    os.sync()


def write_reruns(site, path, attempts):
    store, lines = RecordStore(f"{site.home}/records"), []
    for at in range(0, 100 * attempts, 100):
        lines.append(accounting_line(timeless(owner=site.alice)))
        filed = file("deleted", (at, at + 10, at + 100), owner=site.alice)
        store.write(store.path_of(os.path.basename(filed.path)), dump_record(filed.record))
    path.write_text("".join(lines))


with Site() as site:
    site.install()
    path = site.common / "accounting"
    recent = write_accounting(path, 1_000_000, DAYS) - 500
    os.sync()
    reports = {
        "report on 5%": [*SGETOOLS, "report", "--by", "user", "--since", f"{DAYS // 20}d"],
        "report on all": [*SGETOOLS, "report", "--by", "user", "--since", "all"],
        "qacct -o": ["qacct", "-o"],
    }
    assert site.json("report", "--since", "all")["total"]["jobs"] == 1_000_000
    took, _ = measure(site, {"why": [*SGETOOLS, "why", recent], "qacct -j": ["qacct", "-j", recent]}, 31)
    judge("why / qacct -j", took["why"] / took["qacct -j"], 0.5)
    took, memory = measure(site, reports, 3)
    judge("report on 5% / qacct -o", took["report on 5%"] / took["qacct -o"], 0.25)
    judge("report on all / qacct -o", took["report on all"] / took["qacct -o"], 1.5)

    print("With an abort-reason file for each of the 100,000 aborts:")
    give_every_abort_a_record(site, path)
    recorded, _ = measure(site, reports, 3)
    judge("report on 5% / qacct -o", recorded["report on 5%"] / recorded["qacct -o"], 0.25)
    judge("report on all / qacct -o", recorded["report on all"] / recorded["qacct -o"], 1.5)
    (site.home / "records/jobs").rename(site.directory / "old-records")

    print("With ten million records:")
    short = path.rename(site.directory / "short")
    latest = write_accounting(path, 10_000_000, 10 * DAYS) - 500
    os.sync()
    files = {"why in a million": [recent, "--accounting", short], "why in ten": [latest, "--accounting", path]}
    long, long_memory = measure(site, {name: [*SGETOOLS, "why", *rest] for name, rest in files.items()}, 31)
    judge("why in ten million / in one", long["why in ten"] / long["why in a million"], 1.1)
    judge("its memory / in one", long_memory["why in ten"] / long_memory["why in a million"], 1.1)
    _, whole = measure(site, {"report on all": reports["report on all"]}, 1)
    judge("the memory of a report on ten million / on one", whole["report on all"] / memory["report on all"], 1.1)

    print("A 75,000-task array:")
    with short.open() as lines, path.open("w") as array:
        for task, line in zip(range(1, 75_001), lines):
            f = line.split(":")
            f[3], f[5], f[8], f[35] = site.alice, "7", "1000000000", str(task)
            array.write(":".join(f))
    assert len(site.json("tasks", 7)) == 75_000
    took, memory = measure(site, {"tasks": [*SGETOOLS, "tasks", 7], "why for one task": [*SGETOOLS, "why", "7.3"]}, 3)
    for name in ("tasks", "why for one task"):
        show(f"the memory of {name}", memory[name] / 1e6, "MB")
    judge("why for one task / tasks", took["why for one task"] / took["tasks"], 0.15)

    print("One job that was rescheduled many times, with a file for each attempt:")
    seconds = {}
    for attempts in (500, 5000):
        write_reruns(site, path, attempts)
        assert site.json("jobs", "--all", "--since", "all")[0]["failed_attempts"] == attempts
        views = {f"{view}, {attempts}": [*SGETOOLS, view, "--since", "all"] for view in ("jobs", "report")}
        seconds |= measure(site, views, 3)[0]
    for view in ("jobs", "report"):
        judge(f"{view} for 5000 / for 500", seconds[f"{view}, 5000"] / seconds[f"{view}, 500"], 10)
conclude()
