"""Nothing that a user submits, and no fault of ours, puts the queue in error or runs a user's code as root."""

import contextlib
import re
import zlib

import pytest
from support import PYTHON, Site, needs_root, wait_until

TRAP = "import os; open({marker!r}, 'a').write(__file__)\n"
# 12M is too little for Python.
HOSTILE = {
    "python home": "-v PYTHONHOME=/opt/conda",
    "python path": "-v PYTHONPATH={traps},PYTHONSTARTUP={traps}/json.py,PYTHONUSERBASE={traps},PYTHONINSPECT=1",
    "path": "-v PATH={traps}",
    "shell variables": "-v BASH_ENV={traps}/sh,ENV={traps}/sh,IFS=e,SGETOOLS_HOME={traps}",
    "modules in the directory": "-wd {traps}",
    "locale": "-v LC_ALL=xx_YY.bogus,LANG=tr_TR.ISO-8859-9,PYTHONIOENCODING=nonsense",
    "latin-1": "-v NAME=caf\udce9 -ac note=caf\udce9",
    "h_vmem": "-l h_vmem=12M",
    "h_data": "-l h_data=1M",
    "s_vmem": "-l s_vmem=13M,h_vmem=1G",
    "h_fsize": "-l h_fsize=1K",
    "h_fsize with a large environment": "-l h_fsize=1K -v " + ",".join(f"V{n}={'x' * 5000}" for n in range(8)),
    "h_fsize with a large error file": "-l h_fsize=1K,h_vmem=12M -e {traps}/large",
    "h_cpu": "-l h_cpu=1",
    "h_stack": "-l h_stack=64K",
    "full error file": "-e /dev/full -l h_vmem=12M",
}
# Python cannot start, or cannot write the environment, unless root may lift the job's limits.
MAY_LACK_VALUES = {"h_vmem", "h_data", "full error file"} | {name for name in HOSTILE if "large" in name}
SCRIPT = 'echo "ran $SGE_GRANTED_scratch"; kill -TERM $$'


@pytest.fixture(scope="module")
def site(engine):
    with Site(slots=32) as site:
        site.install()
        yield site


@pytest.fixture(scope="module")
def hostile_jobs(site):
    marker = site.directory / "user-code-ran"
    for name in ("json", "os", "re", "typing", "sitecustomize", "tomllib", "sgetools/__init__", "encodings/__init__"):
        site.write(f"traps/{name}.py", TRAP.format(marker=str(marker)))
    for name in ("python", "python3", "sh", "env", "grep", "qstat", "qconf"):
        site.write(f"traps/{name}", f"#!/bin/sh\necho $0 >> {marker}\n", 0o755)
    site.write("traps/large", "x" * 100_000, 0o666)
    common = f"-l scr=1K -o {site.home_of(site.alice)} -e {site.home_of(site.alice)}/$JOB_ID.err"

    def submit(options):
        base = common.rpartition(" -e")[0] if "-e " in options else common
        return site.submit(SCRIPT, f"{base} {options.format(traps=site.directory / 'traps')}")

    jobs = {name: submit(options) for name, options in HOSTILE.items()}
    # Now and then execd measures a job while it is still a copy of the shepherd, of 20M or more, and kills it.
    for name, job in jobs.items():
        site.finish(job)
        if re.search(rf"job {job}(\.1)? exceeds", (site.execd_spool() / "messages").read_text(errors="replace")):
            jobs[name] = submit(HOSTILE[name])
    return jobs


def assert_ran_once(site, job):
    (record,) = site.accounted(site.finish(job))
    site.await_state(job, "")
    assert site.output(job).count("ran") == 1
    assert not site.queues_in_error()
    assert f"shepherd of job {job}.1 exited" not in (site.execd_spool() / "messages").read_text(errors="replace")
    return record


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_job_runs(site, hostile_jobs, name):
    job = hostile_jobs[name]
    assert_ran_once(site, job)
    assert not (site.directory / "user-code-ran").exists()
    if name not in MAY_LACK_VALUES:
        assert site.output(job) == "ran 1024\n"
        assert site.records(job)[0]["reason"] == "signal"


@needs_root
@pytest.mark.parametrize("pty", ["-pty y", "-pty n", ""])
def test_qrsh_starts_the_hooks_with_closed_descriptors(site, pty):
    # Its input stays open, because the end of that hangs a terminal up.
    command = f"mkfifo input$$; qrsh -now n {pty} 'sleep 1; test $SGE_GRANTED_lic = 1' <>input$$"
    done = site.run(["sh", "-c", command], user=site.alice)
    assert done.returncode == 0 and not site.queues_in_error()


@pytest.mark.parametrize("text", ["[records\n", "[records]\ndirectroy = 3\n", "\udcff"])
def test_broken_settings(site, text):
    (site.home / "sgetools.toml").write_text(text, errors="surrogateescape")
    job = site.submit(SCRIPT, "-l scr=1K")
    assert_ran_once(site, job)
    site.write(site.home / "sgetools.toml", "")
    assert site.output(job) == "ran 1024\n"
    assert site.records(job)[0]["reason"] == "signal"


def test_an_unwritable_store_loses_no_record(site):
    jobs = site.home / "records" / "jobs"
    with moved_away(jobs):
        site.write(jobs, "not a directory")
        job = site.submit(SCRIPT)
        assert_ran_once(site, job)
        jobs.unlink()
    assert "SIGTERM" in site.errors(job) and not site.records(job)
    site.finish(site.submit(SCRIPT))
    assert site.records(job)[0]["signal"] == "SIGTERM"


@pytest.mark.parametrize("lost", ["interpreter", "library", "key"])
def test_a_missing_part(site, lost):
    site.finish(site.submit("true"))  # Settings that no Python has read would count as mandatory.
    with contextlib.ExitStack() as undo:
        for script in (site.home / name for name in ("jsv", "prolog", "epilog")):
            text = script.read_text()
            undo.callback(site.write, script, text, 0o755)
            site.write(script, text.replace(PYTHON, "/no/such/python") if lost == "interpreter" else text, 0o755)
        if lost != "interpreter":
            undo.enter_context(moved_away(site.home / {"library": "lib", "key": "state/key"}[lost]))
        site.configure(jsv_url="none")
        site.configure(jsv_url=site.home / "jsv")
        jobs = [
            site.submit('echo "ran $SGE_GRANTED_scratch"', "-l scr=1K", arguments=["a\nBEGIN\nSTART"]) for _ in "123"
        ]
        for job in jobs:
            assert assert_ran_once(site, job)[11:13] == ["0", "0"]
            if lost == "key":
                assert site.output(job) == "ran 1024\n"
            else:
                assert "prolog could not do its work" in site.errors(job)


@pytest.mark.parametrize(
    "text, is_read, runs",
    [
        ('prolog = { check = { on_failure = "error" } }', True, False),
        ('prolog.check.on_failure = "requeue"', True, False),
        ('"devices" = { gpu = { ids = [0], variables = "V" } }', True, False),
        ('[advice]\nlink = """\ndevices\non_failure error"""\n[epilog.note]\non_failure = "error"', True, True),
        ("# An edit that no Python has read might ask for anything.", False, False),
    ],
)
def test_without_python_the_prolog_knows_what_is_mandatory(site, text, is_read, runs):
    script = site.home / "prolog"
    job, working = site.submit("echo ran", "-h"), script.read_text()
    site.write(site.home / "epilog.d/note", "#!/bin/sh", 0o755)
    if not is_read:  # The sensor or the JSV may read it at any moment, so their marker's name is taken.
        (site.home / f"state/optional-prolog/{zlib.crc32(text.encode()):08x}").mkdir()
    with site.settings(text):
        if is_read:
            site.held()
        site.write(script, working.replace(PYTHON, "/no/such/python"), 0o755)
        site.run(["qrls", str(job)])
        site.finish(job)
        site.write(script, working, 0o755)
    site.run(["qdel", str(job)], check=False)
    assert (site.output(job), site.accounted(job)[0][11]) == (("ran\n", "0") if runs else ("", "30"))


@contextlib.contextmanager
def moved_away(path):
    wait_until(path.exists, f"{path} to be there")
    away = path.rename(path.with_suffix(".away"))
    try:
        yield
    finally:
        away.rename(path)
