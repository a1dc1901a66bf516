"""From `qsub -l` to the job's environment, on a real cell."""

import contextlib
import json

import pytest
from support import IS_ROOT, Site, key_values, python, wait_until

SCRATCH = 88 * 2**30


@contextlib.contextmanager
def make_site():
    with Site(slots=32) as site:
        site.early_job = site.submit("env", "-h -l scr=3G,gpu=1 -pe smp 2 -v SGE_RES_scratch=9T,SGE_GRANTED_gpu=4")
        site.install()
        yield site
        assert not site.queues_in_error()


def ours(variables):
    return {name: value for name, value in variables.items() if name.startswith(("SGE_RES_", "SGE_GRANTED_"))}


def test_a_slot_range_is_granted_what_the_scheduler_debits(site):
    job = site.finish(site.submit("env", "-l scr=88G,gpu=2,h_rt=0:1:40 -pe smp 2-4"))
    assert ours(site.environment(job)) == {
        "SGE_RES_scratch": "88G",
        "SGE_RES_gpu": "2",
        "SGE_RES_h_rt": "100",
        "SGE_RES_lic": "1",
        "SGE_RES_slots": "1",
        "SGE_GRANTED_scratch": str(4 * SCRATCH),
        "SGE_GRANTED_gpu": "2",
        "SGE_GRANTED_lic": "4",
        "SGE_GRANTED_slots": "4",
    }
    assert site.granted(job) == site.debits(job)
    assert site.errors(job) == ""


def test_every_notation_is_read_as_the_scheduler_reads_it(site):
    values = ("1g", "1G", "010", "010M", "0x10", "1.5K", "1::", ":1:", "1e3", "+010", "010.0", "1G/x", "true")
    values += () if site.is_ocs else ("1t",)
    jobs = [site.submit("env", f"-l scr={value},lic=2") for value in values]
    for job in jobs:
        assert site.granted(site.finish(job)) == site.debits(job)


def test_each_array_task_gets_its_values_and_its_own_reason_file(site):
    job = site.finish(site.submit("env", "-t 1-3 -l scr=1G -pe smp 2"), 3)
    for task in (1, 2, 3):
        assert site.granted(job, task) == site.debits(job, task)
    assert len({site.environment(job, task)["SGE_ABORT_REASON_FILE"] for task in (1, 2, 3)}) == 3


def test_qrsh(site):
    command = ["qrsh", "-now", "n", *([] if IS_ROOT else ["-pty", "n"]), "-l", "scr=2G", "-pe", "smp", "3", "env"]
    variables = key_values(site.run(command, user=site.alice).stdout)
    assert variables["SGE_RES_scratch"] == "2G"
    assert float(variables["SGE_GRANTED_scratch"]) == site.debits(variables["JOB_ID"])["scratch"]


def test_qresub(site):
    original = site.submit("env", "-h -l scr=1G,gpu=1")
    copy = int(site.run(["qresub", str(original)], user=site.alice).stdout.split()[2])
    site.run(["qrls", str(copy)], user=site.alice)
    assert site.granted(site.finish(copy)) == site.debits(copy)
    assert site.environment(copy)["SGE_RES_scratch"] == "1G" and site.errors(copy) == ""
    site.run(["qdel", str(original)])


@pytest.mark.parametrize("option", ["-V", "-v"])
def test_users_cannot_preset_our_variables(site, option):
    donor = site.environment(site.finish(site.submit("grep -a SIGNED $SGE_JOB_SPOOL_DIR/environment; env", "-l gpu=4")))
    presets = dict.fromkeys(("SGE_RES_gpu", "SGE_GRANTED_gpu", "SGE_RES_h_rt", "SGE_RES_made_up"), "4")
    presets |= {"SGE_ABORT_REASON_FILE": "/etc/passwd", "SGETOOLS_SIGNED": donor.get("SGETOOLS_SIGNED", "x")}
    options = "-V" if option == "-V" else "-v " + ",".join(presets)
    variables = site.environment(site.finish(site.submit("env", options, env=presets)))
    assert set(ours(variables)) == {"SGE_RES_lic", "SGE_RES_slots", "SGE_GRANTED_lic", "SGE_GRANTED_slots"}
    assert variables["SGE_ABORT_REASON_FILE"].startswith(str(site.home))


def test_lines_smuggled_into_the_environment_file_are_not_believed(site):
    donor = site.submit("env", "-h -l gpu=4")
    signature = site.run(["qstat", "-j", str(donor)]).stdout.split("SGETOOLS_SIGNED=")[1].split()[0]
    smuggled = {
        "A\nSGETOOLS_SIGNED": signature,
        "B\nSGE_GRANTED_gpu": "4",
        "C\n=SGE_RES_gpu": "4",
        "LONG": "x" * (9999 - len("LONG=")) + "SGE_GRANTED_scratch=1",
    }
    job = site.finish(site.submit("env", "-V -l lic=3", env=smuggled))
    assert site.granted(job) == site.debits(job) == {"lic": 3, "slots": 1}
    assert "SGE_RES_gpu" not in site.environment(job)
    site.run(["qdel", str(donor)])


def test_a_job_pending_since_before_the_install_gets_its_true_values(site):
    site.run(["qrls", str(site.early_job)])
    job = site.finish(site.early_job)
    assert site.granted(job) == site.debits(job)
    assert site.environment(job)["SGE_RES_scratch"] == "3G"


def test_a_signed_job_needs_no_qmaster(site):
    state = site.home / "state" / "install.json"
    text = state.read_text()
    job = site.submit("env", "-h -l scr=1G")
    site.write(state, "the way to qmaster is lost")
    site.run(["qrls", str(job)])
    try:
        assert site.granted(site.finish(job)) == site.debits(job)
    finally:
        site.write(state, text)


def test_a_new_consumable_is_granted_at_once_and_injected_within_a_minute(site):
    site.add_complex("fast-disk", "fd", "MEMORY", capacity="1024G")
    job = site.finish(site.submit("env", "-l fd=2G"))
    assert site.environment(job)["SGE_GRANTED_fast_disk"] == str(2 * 2**30)

    def injected():
        held = site.submit("env", "-h -l fd=2G")
        details = site.run(["qstat", "-j", str(held)]).stdout
        site.run(["qdel", str(held)])
        return "SGE_RES_fast_disk=2G" in details

    wait_until(injected, "the JSV to know the consumable", 60)


def test_multi_line_arguments_keep_their_own_values_and_so_does_the_next_job(site):
    texts = ("one\ntwo", "a\nBEGIN\nb", "a\nBEGIN", "a\nSTART\nb", "a\nQUIT", "\n\nQUIT\nSTART\nBEGIN\n", "x" * 120_000)
    jobs = {}
    for number, text in enumerate(texts, 1):
        jobs[site.submit("env", f"-l scr={number}G", arguments=[text, text])] = f"{number}G"
        jobs[site.submit("env", f"-l scr={number}M")] = f"{number}M"
    for job, request in jobs.items():
        assert site.environment(site.finish(job))["SGE_RES_scratch"] == request
        assert site.granted(job) == site.debits(job)


def test_the_resource_command_and_the_python_api(site):
    api = 'from sgetools.resources import job_resources; print(job_resources()["scratch"].granted)'
    script = f"""sgetools resource scratch; sgetools resource scratch --request; sgetools resource h_rt
        sgetools resource gpu --default 0; {python(api).replace(" -S", "")}; sgetools resource scratch --json
        sgetools resource gpu || echo $?"""
    job = site.finish(site.submit(script, "-l scr=88G,h_rt=:2: -pe smp 2"))
    *plain, as_json, status = site.output(job).splitlines()
    assert plain == [str(2 * SCRATCH), "88G", "120", "0", str(2 * SCRATCH)]
    assert json.loads(as_json) == {"name": "scratch", "request": "88G", "requested": SCRATCH, "granted": 2 * SCRATCH}
    assert status == "1" and "no resource gpu" in site.errors(job)
