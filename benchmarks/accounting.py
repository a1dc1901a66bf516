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
UNCACHED = ["env", "XDG_CACHE_HOME=/dev/null"]


def passing(*command):
    """Neither program exits with 0 for an unknown job."""
    return ["sh", "-c", '"$@" 2>&1; :', "sh", *command]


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
    everything = [*SGETOOLS, "report", "--since", "all"]
    reports = {
        "report": [*everything, "--by", "user"],
        "efficiency": [*everything, "--efficiency", "--by", "user,name"],
    }
    assert site.json("report", "--since", "all")["total"]["jobs"] == 1_000_000
    assert site.json("why", 100_000)[0]["job_id"] == 100_000
    for which, job, target in (("a recent", recent, 0.25), ("the oldest", 100_000, 0.5), ("an unknown", 7, 0.5)):
        commands = {"why": passing(*SGETOOLS, "why", job), "qacct -j": passing("qacct", "-j", job)}
        took, _ = measure(site, commands, 21)
        judge(f"why for {which} job / qacct -j", took["why"] / took["qacct -j"], target)
    measure(site, {"why for an unknown job, the first time": passing(*UNCACHED, *SGETOOLS, "why", 7)}, 3)

    print("With an abort-reason file for each of the 100,000 aborts:")
    give_every_abort_a_record(site, path)
    commands = {f"{name}, the first time": [*UNCACHED, *command] for name, command in reports.items()}
    commands |= {f"{name}, again": command for name, command in reports.items()} | {"qacct -o": ["qacct", "-o"]}
    commands["report on the last 5%, the first time"] = [*UNCACHED, *reports["report"], "--since", f"{DAYS // 20}d"]
    took, memory = measure(site, commands, 3)
    targets = {"report, the first time": 0.5, "report, again": 0.15, "efficiency, the first time": 1}
    for name, target in (targets | {"report on the last 5%, the first time": 0.25}).items():
        judge(f"{name} / qacct -o", took[name] / took["qacct -o"], target)
    stored = [each.stat() for each in (site.home / "records/jobs").rglob("*")]
    show("a million aborts on the disk", 10 * sum(512 * each.st_blocks for each in stored) / 1e9, "GB")
    show("their inodes", 10 * len(stored) / 1e6, "million")
    show("the cache", sum(each.stat().st_size for each in site.home_of(site.alice).glob(".cache/*/*")) / 1e6, "MB")
    (site.home / "records/jobs").rename(site.directory / "old-records")

    print("With ten million records:")
    short = path.rename(site.directory / "short")
    latest = write_accounting(path, 10_000_000, 10 * DAYS) - 500
    os.sync()
    files = {"why in a million": [recent, "--accounting", short], "why in ten": [latest, "--accounting", path]}
    long, long_memory = measure(site, {name: [*SGETOOLS, "why", *rest] for name, rest in files.items()}, 21)
    judge("why in ten million / in one", long["why in ten"] / long["why in a million"], 1.1)
    judge("its memory / in one", long_memory["why in ten"] / long_memory["why in a million"], 1.1)
    for name, command in reports.items():
        both = {"one": [*UNCACHED, *command, "--accounting", short], "ten": [*UNCACHED, *command, "--accounting", path]}
        took, memory = measure(site, both, 1)
        judge(f"{name} on ten million / on one", took["ten"] / took["one"], 10)
        judge("its largest process in MB", memory["ten"] / 1e6, 500)

    print("A 75,000-task array:")
    with short.open() as lines, path.open("w") as array:
        for task, line in zip(range(1, 75_001), lines):
            f = line.split(":")
            f[3], f[5], f[8], f[35] = site.alice, "7", "1000000000", str(task)
            array.write(":".join(f))
    assert len(site.json("tasks", 7)) == 75_000
    commands = {"tasks": [*SGETOOLS, "tasks", 7], "why for one task": [*SGETOOLS, "why", "7.3"]}
    took, memory = measure(site, commands | {"qacct -j": ["qacct", "-j", 7]}, 3)
    judge("tasks / qacct -j", took["tasks"] / took["qacct -j"], 1)
    judge("its memory in MB", memory["tasks"] / 1e6, 100)
    show("the memory of why for one task", memory["why for one task"] / 1e6, "MB")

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
