"""`report --efficiency` against a plain calculation, and its cache against none."""

import collections
import gzip
import os
import random
import shutil
import time

import pytest
from policies import COMPLEXES

from sgetools.diagnosis.accounted import record_from
from sgetools.diagnosis.verdict import Verdict
from sgetools.gridengine.accounting import parse_entry
from sgetools.gridengine.complexes import parse_complexes
from sgetools.history.counting import Counter
from sgetools.history.one_job import UnknownJob, find_job
from sgetools.history.query import family_of
from sgetools.history.sources import Sources
from sgetools.home.places import Home, attempt_name
from sgetools.records.abort_reason import dump_record
from sgetools.views.efficiency import efficiency
from sgetools.views.job_filter import Filter
from sgetools.views.report import report

G, BEGAN = 1 << 30, 1_700_000_000
CONSUMABLES = "".join(line for line in COMPLEXES.splitlines(True) if not line.startswith(("h_vmem", "mem_free")))
CONSUMABLES += "h_vmem h_vmem MEMORY <= YES YES 1G 0\nmem_free mf MEMORY <= YES JOB 0 0\n"
Job = collections.namedtuple(
    "Job", "number owner name end ran cpu vmem rss slots category failed status task",
    defaults=("ann", "job", BEGAN, 100, 50, G, G >> 1, 1, "NONE", 0, 0, "NONE"),
)  # fmt: skip


def line(job):
    times, pe = f"{job.end - job.ran - 5}:{job.end - job.ran}:{job.end}", "smp" if job.slots > 1 else "NONE"
    return (
        f"all.q:n{job.number % 3}:g:{job.owner}:{job.name}:{job.number}:sge:0:{times}:{job.failed}:{job.status}:"
        f"{job.ran}:0:0:{job.rss // 1024}.0:{'0:' * 14}NONE:d:{pe}:{job.slots}:0:{job.cpu}:0:0:"
        f"{job.category}:0.0:{job.task}:{job.vmem}.0:0:0\n"
    )


class Cell:
    def __init__(self, directory):
        self.path, self.home = directory / "accounting", Home(str(directory))
        (directory / "records").mkdir()

    def write(self, jobs):
        self.path.write_text("".join(map(line, jobs)))

    def sources(self):
        sources = Sources(None, self.home, [str(self.path)])
        sources.qmaster.complexes = lambda: parse_complexes(CONSUMABLES)
        return sources

    def efficiency(self, *by, **wanted):
        return efficiency(self.sources(), by, Filter(**wanted), in_parallel=False)

    def report(self, *by, **wanted):
        return report(self.sources(), by, Filter(**wanted), in_parallel=False)


@pytest.fixture
def cell(tmp_path, monkeypatch):
    monkeypatch.setattr("sgetools.gridengine.journal.PIECE", 8000)
    monkeypatch.setattr("sgetools.gridengine.journal.BLOCK", 2000)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Cell(tmp_path)


def random_jobs(seed, count=500):
    """Return the jobs, and the lines of their parallel tasks among them, in the order of their ends."""
    generator, jobs = random.Random(seed), []
    for number in range(900, 900 + 7 * count, 7):
        pick = generator.choice
        ran, slots, end = pick([0, 30, 900, 90_000]), pick([1, 1, 4]), BEGAN + 200 * number
        category = pick(["NONE", "-l h_vmem=2G,h_rt=100000", "-l h_rt=99:0:0,mem_free=8G", "-l gpu=2"])
        use = generator.randrange(5 * ran + 1), pick([0, G // 2, 3 * G]), G >> 6
        job = Job(number, pick(["ann", "bo"]), f"{pick('ab')}_{number}", end, ran, *use, slots, category)
        jobs.append(job._replace(status=pick([0, 0, 0, 1])))
        if slots > 1 and ran and pick([True, False]):
            early = pick([0, ran // 2])
            jobs.append(job._replace(task="1.n1", end=end - early, ran=ran - early, cpu=7, vmem=G))
    return sorted(jobs, key=lambda job: job.end)


def plainly(jobs, key, since=0):
    rows = collections.defaultdict(collections.Counter)
    for job in (job for job in jobs if job.task == "NONE" and job.end >= since):
        parts = [each for each in jobs if each.number == job.number]
        cpu, row = sum(each.cpu for each in parts), rows[key(job)]
        held = 8 * G if "mem_free" in job.category else job.slots * G * (1 + ("h_vmem" in job.category))
        peak = sum(each.rss if "mem_free" in job.category else each.vmem for each in parts)
        row.update(jobs=1, aborts=job.status, core_seconds=job.ran * job.slots, cpu_seconds=cpu)
        row.update(idle_core_seconds=max(0, job.ran * job.slots - cpu), jobs_without_cpu=int(not job.ran))
        row.update(gpu_seconds=2 * job.ran * ("gpu" in job.category), jobs_without_memory=int(not (peak and job.ran)))
        if peak:
            row.update(byte_seconds=held * job.ran, idle_byte_seconds=max(0, held - peak) * job.ran)
        if job.ran and "h_rt" in job.category:
            row.update(requested_seconds=100_000 if "h_vmem" in job.category else 99 * 3600, used_seconds=job.ran)
    return rows


def agree(view, expected, *keys):
    found = {tuple(row[key] for key in keys): row for row in view["rows"]}
    assert found.keys() == expected.keys()
    for group, row in expected.items():
        assert {key: found[group][key] for key in row} == pytest.approx(dict(row), rel=1e-12, abs=1), group
    assert view["total"]["jobs"] == sum(row["jobs"] for row in expected.values())


@pytest.mark.parametrize("seed", [1, 2])
def test_the_sums_are_those_of_a_plain_calculation(cell, seed):
    cell.write(jobs := random_jobs(seed))
    for _ in ("afresh", "from the cache"):
        agree(
            cell.efficiency("user", "name"), plainly(jobs, lambda job: (job.owner, f"{job.name[0]}_*")), "user", "name"
        )
    since = jobs[300].end
    by_day = plainly(jobs, lambda job: (time.strftime("%Y-%m-%d", time.localtime(job.end)),), since)
    agree(view := cell.efficiency("day", since=since), by_day, "day")
    assert [row["day"] for row in view["rows"]] == sorted(day for (day,) in by_day)
    chosen = {job.number for job in jobs if job.owner == "bo" and job.name[0] == "a" and job.number % 3 and job.status}
    wanted = {"owners": ["b*"], "names": ["a_*"], "hosts": ["n1", "n2"], "reasons": ["exit_status"]}
    own = plainly([job for job in jobs if job.number in chosen], lambda job: ("all.q",))
    agree(cell.efficiency("queue", **wanted), own, "queue")
    assert cell.report("month", "cause", resources=["gpu=2"], states=["completed"])["total"]["jobs"] == sum(
        "gpu" in job.category and not job.status and job.task == "NONE" for job in jobs
    )


@pytest.mark.parametrize(
    "name, family",
    [
        *{"align_017": "align_*", "run12.sh": "run*.sh", "step1_007": "step1_*", "x_1_2": "x_*"}.items(),
        *{"snakejob.map.12.sh": "snakejob.map.*.sh", "nf-QC_(3)": "nf-QC_(*)", "bwa2mem": "bwa2mem"}.items(),
    ],
)
def test_a_name_loses_its_samples_number(name, family):
    assert family_of(name) == family


def advice(cell, jobs):
    cell.write(jobs)
    (row,) = cell.efficiency("name")["rows"]
    return row


def test_the_suggestion_goes_by_the_spread_and_by_the_kills(cell):
    job = Job(1, category="-l h_vmem=16G,h_rt=86400", ran=600, vmem=G // 4, rss=G // 8)
    jobs = [job._replace(number=number, name=f"s{number}") for number in range(1, 41)]
    row = advice(cell, [*jobs, job._replace(number=50, name="s50", vmem=2 * G, ran=3000)])
    assert row["options"] == "-l h_rt=1:40:00,h_vmem=3200M" and not row["needed_more"]
    assert row["freed_byte_seconds"] == (16 * G - (3200 << 20)) * (40 * 600 + 3000)
    killed = job._replace(number=51, name="s51", failed=37, status=137, vmem=17 * G)
    row = advice(cell, [*jobs, killed])
    assert (row["suggestion"]["h_vmem"], row["needed_more"]) == (32 * G, 1) and row["freed_byte_seconds"] < 0
    many = [job._replace(number=number, name=f"s{number}") for number in range(100, 400)]
    assert advice(cell, [killed, *many])["suggestion"]["h_vmem"] == 500 << 20


@pytest.mark.parametrize(
    "changes, options",
    [
        ({"category": "-l h_vmem=1G", "vmem": 900 << 20}, None),
        ({"category": "-l h_vmem=8G", "vmem": 0, "rss": 1 << 20}, None),
        ({"category": "-l h_vmem=8G", "vmem": 1 << 20, "rss": G}, None),
        ({"category": "-l h_vmem=8G,s_vmem=7G", "slots": 4}, "-l h_vmem=500M,s_vmem=500M"),
        ({"category": "-l mem_free=8G", "slots": 4}, "-l mem_free=900M"),
        ({"category": "-l h_rt=9000,s_rt=8700"}, "-l h_rt=0:15:00,s_rt=0:10:00"),
    ],
)
def test_what_is_suggested(cell, changes, options):
    assert advice(cell, [Job(1)._replace(**changes)])["options"] == options


def test_the_cache_changes_no_answer(cell, tmp_path, monkeypatch):
    counted, count_piece = [], Counter.count_piece
    monkeypatch.setattr(Counter, "count_piece", lambda self, piece: counted.append(piece) or count_piece(self, piece))

    def afresh():
        """Return the report, and the share of the pieces that it counted while it had the cache."""
        counted.clear()
        view, with_it = cell.report("reason", "cause"), len(counted)
        with monkeypatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", "/dev/null")
            assert cell.report("reason", "cause") == view
        return view, with_it / (len(counted) - with_it)

    cell.write(jobs := random_jobs(3))
    assert [afresh()[1] < 0.3 for _ in range(2)] == [False, True]
    failed = parse_entry(line(next(job for job in jobs if job.status and job.slots == 1 and job.ran)).encode())
    store, verdict = cell.sources().store, Verdict("exit_status", "observed", cause="disk_full")
    name = attempt_name(failed.task, int(failed.start_time * 1000), failed.host)
    store.write(store.path_of(name), dump_record(record_from(failed).with_verdict(verdict)))
    assert [row["jobs"] for row in afresh()[0]["rows"] if row["cause"] == "disk_full"] == [1]
    shutil.rmtree(store.job_directory(failed.job_id))
    assert not any(row["cause"] for row in afresh()[0]["rows"])
    cell.path.rename(f"{cell.path}.1")
    cell.write(later := [job._replace(number=job.number + 5000, end=job.end + 10**6) for job in jobs[:200]])
    assert afresh()[1] < 0.5
    old = tmp_path / "accounting.1"
    (tmp_path / "accounting.1.gz").write_bytes(gzip.compress(old.read_bytes()))
    old.unlink()
    cell.write([job._replace(status=0) for job in later])
    before = afresh()[0]
    for path in (tmp_path / "cache/sgetools").iterdir():
        assert path.stat().st_mode & 0o777 == 0o600
        os.truncate(path, 20)
    assert afresh() == (before, 1)


def test_an_old_job_is_found_through_the_index_as_without_it(cell):
    jobs = [job for job in random_jobs(4) if job.task == "NONE"]
    for owner in ("ann", "cy"):
        cell.write(job._replace(owner=owner, number=job.number + 2000 * (owner == "cy")) for job in jobs)
        for job in jobs[::37] * 2:
            assert find_job(cell.sources(), job.number + 2000 * (owner == "cy")).owner == owner
    with pytest.raises(UnknownJob):
        find_job(cell.sources(), 900)
