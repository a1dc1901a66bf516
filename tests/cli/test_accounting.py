"""Accounting as it really is, through the commands and with no cell."""

import bz2
import contextlib
import csv
import gzip
import json
import lzma
import os
import pty
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime, timezone

import pytest
from measure import write_accounting
from support import CAPTURES, ENGINES

from sgetools.diagnosis.accounted import record_from
from sgetools.diagnosis.verdict import Verdict
from sgetools.gridengine.accounting import parse_entry

NOW = 1_700_000_000
COMMAND = (sys.executable, "-m", "sgetools")


def line(job, failed=0, status=0, *, end=NOW, name="x", owner="ann", task=0, category="NONE", scale=1, tail=":0:0"):
    times = ":".join(str(int(t * scale)) for t in ((end - 70, end - 60, end) if end else (0, 0, 0)))
    usage = f"{60 if end else 0}:1.0:1.0:500.000000" + ":0" * 14
    return (
        f"all.q:n1:g:{owner}:{name}:{job}:sge:0:{times}:{failed}:{status}:{usage}:NONE:dept:NONE:2:{task}"
        f":2.0:0.1:0.0:{category}:0.000000:NONE:1048576.0{tail}\n"
    )


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, env={})


def ask(path, *arguments):
    done = run(*arguments, "--json", "--accounting", path)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def file(tmp_path):
    def write(*lines):
        (tmp_path / "accounting").write_text("".join(lines))
        return tmp_path / "accounting"

    return write


@pytest.mark.parametrize("scale", [1, 1000, 1000_000])
@pytest.mark.parametrize("tail", ["", ":0:0", ":0:0:NONE", ":0:0:NONE:NONE:1:2:host:NONE:qsub -l a=1ÿ2" + ":0" * 22])
@pytest.mark.parametrize("category", ["-l h_rt=60", "-l h_rt=0:01:00,x=1:2 -binding linear:1 -pe smp 2"])
def test_dialects(scale, tail, category):
    entry = parse_entry(line(7, 100, 137, scale=scale, tail=tail, category=category).encode())
    assert (entry.end_time, entry.max_vmem, entry.category) == (NOW, 1 << 20, category)
    assert record_from(entry).verdict.limit == "h_rt"


def test_univas_codes_and_who_deleted():
    lines = (line(1, 46, 137), line(2, 52, 137), line(3, 100, 137, tail=":0:0:NONE:bea@login:0:0"))
    verdicts = [record_from(parse_entry(text.encode())).verdict for text in lines]
    assert [verdict.limit or verdict.by or verdict.reason for verdict in verdicts] == ["h_vmem", "out_of_memory", "bea"]


def test_a_number_too_large_to_be_one_makes_a_bad_record(file):
    path = file(line(1), line(2, 0, 10**400), line(3).replace(":NONE:2:", f":NONE:{10**400}:"))
    assert ask(path, "report")["skipped_records"] == 2


def test_json_lines_of_9_0():
    usage = {"rusage": {"ru_wallclock": 5, "ru_maxrss": 9}, "usage": {"cpu": 2.5, "maxvmem": 7.0}}
    text = json.dumps(
        {"job_number": 1, "owner": "a", "failed": 0, "exit_status": 0, "end_time": NOW * 10**6, "usage": usage}
    )
    assert parse_entry(text.encode())[10:17] == (NOW, 0, 0, 5, 2.5, 9 * 1024, 7)


def test_rotations_a_bad_record_and_a_half_written_line(file):
    path = file("# comment\n", line(4), "junk\n", line(5, 0, 1), line(6)[:90])
    path.with_name("accounting.1").write_text("\ufeff" + line(3, end=NOW - 9000).replace("\n", "\r\n"))
    path.with_name("accounting.2.gz").write_bytes(gzip.compress(line(1, 0, 9, end=NOW - 99000).encode()))
    path.with_name("accounting.bak").write_text(line(4))
    report = ask(path, "report", "--by", "user")
    assert report["rows"] == [{"user": "ann", "jobs": 4, "aborts": 2, "core_seconds": 480, "core_seconds_lost": 240}]
    assert report["skipped_records"] == 2 and "skipped 2" in run("jobs", "--accounting", path).stderr
    assert ask(path, "why", 1)[0]["exit_status"] == 9
    assert [row["job_id"] for row in ask(path, "jobs", "--since", "2023-11-14 10:00")] == [3, 4, 5]


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_any_compression_is_read_and_a_copy_counts_once(file, suffix, module):
    path, first, second = file(line(3)), line(1, end=NOW - 99000).encode(), line(2, end=NOW - 9000).encode()
    path.with_name(f"accounting.2.{suffix}").write_bytes(module.compress(first))
    path.with_name(f"accounting.1.{suffix}").write_bytes(module.compress(second))
    path.with_name("accounting.1").write_bytes(second)
    assert ask(path, "report")["total"]["jobs"] == 3 and ask(path, "why", 1)[0]["reason"] == "completed"


@pytest.mark.parametrize("name", ["accounting.1.zst", "accounting.1.xz", "a dangling link", "CR line ends"])
def test_a_file_that_cannot_be_used_is_named_and_the_rest_is_read(file, name):
    path = file(line(2))
    other = path.with_name(name if "." in name else "accounting.1")
    other.symlink_to("nowhere") if "link" in name else other.write_bytes(line(1).replace("\n", "\r").encode() * 2)
    for command in (["report"], ["why", 2]):
        done = run(*command, "--accounting", path)
        assert done.returncode == 0 and "completed" in done.stdout and str(other.resolve()) in done.stderr


@pytest.mark.parametrize("category", ["-U grp-software -l h_rt=60", "-P my-soft -l h_rt=60 -soft -l gpu=1"])
def test_only_the_soft_option_ends_the_hard_requests(category):
    assert parse_entry(line(1, category=category).encode()).requests == {"h_rt": "60"}


def test_a_cut_off_archive_is_named_and_the_rest_is_read(file):
    path = file(line(2))
    path.with_name("accounting.1.gz").write_bytes(gzip.compress(line(1, end=NOW - 9000).encode())[:-12])
    done = run("report", "--json", "--accounting", path)
    assert "cannot read all of" in done.stderr and json.loads(done.stdout)["total"]["jobs"] >= 1


def test_a_reused_number_means_the_newer_job_and_a_rerun_is_one_job(file):
    path = file(
        line(7, 0, 1, end=NOW - 10**7), line(8, 25, end=0), line(7, 0, 2), line(8), line(9, 0, 1, owner="bea"), line(9)
    )
    assert [answer["exit_status"] for answer in ask(path, "why", 7)] == [2]
    assert [answer["reason"] for answer in ask(path, "why", 8)] == ["rescheduled", "completed"]
    assert [answer["owner"] for answer in ask(path, "why", 9)] == ["ann"]
    assert [(row["job_id"], row["failed_attempts"]) for row in ask(path, "jobs")] == [
        (7, 1),
        (7, 1),
        (8, 1),
        (9, 1),
        (9, 0),
    ]


def test_the_fast_report_equals_judging_every_record(tmp_path):
    path = tmp_path / "accounting"
    write_accounting(path, 120_000, days=10)  # Large enough for several workers.
    entries = [parse_entry(text) for text in path.read_bytes().splitlines()]
    middle = entries[70_000].end_time
    for options, chosen in (((), entries), (("--since", iso(middle)), [e for e in entries if e.end_time >= middle])):
        verdicts = (record_from(entry).verdict if entry.exit_status else Verdict("completed") for entry in chosen)
        expected = Counter((verdict.reason, verdict.limit) for verdict in verdicts)
        assert {(row["reason"], row["limit"]): row["jobs"] for row in ask(path, "report", *options)["rows"]} == expected


def iso(stamp):

    return datetime.fromtimestamp(stamp, timezone.utc).isoformat()


@pytest.mark.parametrize("engine", ENGINES)
def test_every_view_on_the_captures(engine):
    (path,) = (CAPTURES / engine).glob("accounting*")
    assert ask(path, "report")["total"]["jobs"] == 27 and len(ask(path, "jobs")) == 23
    assert run("tasks", 20, "--failed", "--ranges", "--accounting", path).stdout == "2\n"
    assert all(run("job", job, "--accounting", path).returncode == 0 for job in (1, 15, 20, 22, 23))


def test_users_text_is_harmless_in_a_terminal_and_a_spreadsheet(file):
    path = file(line(1, name="=cmd|' /C calc'!A0"), line(2, name="\x1b[2Jred\u202e"))
    rows = list(csv.DictReader(run("jobs", "--csv", "--accounting", path).stdout.splitlines()))
    assert [row["name"] for row in rows] == ["'=cmd|' /C calc'!A0", "?[2Jred?"]
    assert not any("\x1b" in run(*words, "--accounting", path).stdout for words in (["jobs"], ["job", 2], ["why", 2]))


def on_a_terminal(command, stream, **variables):
    """All that it shows there, and what it wrote to its other stream."""
    reader, writer = pty.openpty()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    with subprocess.Popen(command, env=variables, **streams) as process, open(reader, "rb", buffering=0) as terminal:
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):  # A terminal's end of file.
            while piece := terminal.read(4096):
                shown += piece
        return shown.decode(), b"".join(filter(None, process.communicate()))


def test_a_terminal_gets_colour_and_rows_that_fit(file):
    path = file(line(1, 0, 1, name="long" * 40))
    shown, _ = on_a_terminal([*COMMAND, "jobs", "-o", "id,name,state", "--accounting", path], "stdout", COLUMNS="60")
    assert "\x1b[31m" in shown and "…" in shown and max(map(len, shown.splitlines())) < 75


def test_a_slow_scan_shows_a_bar_on_a_terminal_and_leaves_the_output_clean(tmp_path):
    write_accounting(path := tmp_path / "accounting", 10_000, 1)
    code = "from sgetools.cli import common, main; common._BAR_AFTER = 0; main.main()"
    command = [sys.executable, "-c", code, "jobs", "--summary", "--json", "--accounting", path]
    shown, output = on_a_terminal(command, "stderr", TERM="xterm")
    assert "Reading accounting" in shown and sum(json.loads(output).values()) == 10_000
    assert subprocess.run(command, capture_output=True, env={}).stderr == b""


def test_a_broken_pipe_is_quiet(file):
    path = file(*(line(job) for job in range(1, 5000)))
    for options in ("", "--csv", "--json"):
        command = f"{' '.join(COMMAND)} jobs {options} --accounting {path} | head -c 1"
        assert subprocess.run(command, shell=True, capture_output=True, env={"PATH": os.defpath}).stderr == b""


def test_shell_completion():
    def complete(words):
        variables = {"_SGETOOLS_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return subprocess.run(COMMAND, env=variables, capture_output=True, text=True).stdout.split()

    assert complete("sgetools jo") == ["plain,jobs", "plain,job"]
    assert complete("sgetools jobs --reason out") == ["plain,out_of_memory"]


@pytest.mark.parametrize(
    "words", ["jobs -o nmae", "jobs -s runing", "report --since lately", "tasks 1 -t 9-1", "why 2"]
)
def test_bad_options_get_one_clear_message(file, words):
    done = run(*words.split(), "--accounting", file(line(1)))
    assert done.returncode in (1, 2) and done.stderr and "Traceback" not in done.stderr and not done.stdout


def test_an_array_that_began_before_the_period_counts_whole(tmp_path):
    write_accounting(path := tmp_path / "accounting", 20_000, days=10)
    lines, now = path.read_text().splitlines(keepends=True), int(time.time())
    for at, task, end in ((20_000, 2, now), (2000, 1, now - 9 * 86400)):
        lines.insert(at, line(7, 0, task % 2, end=end, task=task).replace(f":{end - 70}:", f":{now - 9 * 86400 - 70}:"))
    path.write_text("".join(lines))
    (row,) = ask(path, "jobs", "--since", "1h", "-u", "ann")
    assert row["task_states"] == ask(path, "job", 7)["task_states"] == {"failed": 1, "completed": 1}
