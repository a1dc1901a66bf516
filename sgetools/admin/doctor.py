"""`sgetools doctor`: what will bite, each with its fix. To add a check, write it and list it in CHECKS."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator

from sgetools import __version__
from sgetools.admin import launcher, locations, site_files
from sgetools.admin.findings import AGAIN, ERROR, HOSTS, WARNING, Finding, grouped
from sgetools.admin.host_checks import devices, health, scratch, watchers
from sgetools.admin.loopholes import ways_past
from sgetools.admin.patient import Patient
from sgetools.admin.plan import admin_of, obstacles
from sgetools.admin.review import review_settings
from sgetools.admin.wrapping import runs_everywhere
from sgetools.gridengine import qconf
from sgetools.gridengine.alterations import parse_switches
from sgetools.gridengine.attributes import is_none
from sgetools.gridengine.values import format_bytes
from sgetools.home.installation import HOOKS
from sgetools.node.hook_files import is_program
from sgetools.system.files import read_if_present
from sgetools.system.text import decode

_LATELY = 900
# Enough for a million more jobs, however large the file system.
_AMPLE_BYTES, _AMPLE_INODES = 20 << 30, 4_000_000
_FAILED_ON_A_JOB = re.compile(r"\d{4}-\S+ \S+ ERROR .* failed on job \d")


def settings_file(patient: Patient) -> Iterator[Finding]:
    review = review_settings(None)
    for mistake in review.mistakes:
        yield Finding(ERROR, "settings", f"{review.path}: {mistake}", "Correct it, and run sgetools policy check.")
    for note in site_files.idle_hooks(patient.home, patient.settings):
        yield Finding(WARNING, "settings", note, "chmod +x it, or give it a name that ends in .disabled.")


def upgrade(patient: Patient) -> Iterator[Finding]:
    if patient.runs_other_code:
        problem = "the JSV and the hooks run other code than this command."
        yield Finding(WARNING, "upgrade", problem, AGAIN)
    for host, snapshot in patient.snapshots.items():
        if snapshot and snapshot["is_fresh"] and snapshot.get("version") != __version__:
            problem = f"the watcher on {HOSTS} is version {snapshot.get('version')}, and this is {__version__}."
            yield Finding(WARNING, "upgrade", problem, "Restart it.", (host,))


def engine(patient: Patient) -> Iterator[Finding]:
    before, now = patient.installation.engine, patient.cell.engine
    if now != before:
        level = WARNING if now.capabilities == before.capabilities else ERROR
        yield Finding(level, "engine", f"sgetools was installed on {before}, and the cell now runs {now}.", AGAIN)
    for obstacle in obstacles(patient.cell, patient.survey):
        problem, _, fix = obstacle.partition(". ")
        yield Finding(ERROR, "engine", f"{problem}.", fix)
    ours = f"{patient.installation.scripts}/shepherd"
    if now.capabilities.needs_shepherd_script and patient.cluster.get("shepherd_cmd") != ours:
        problem = f"shepherd_cmd is not {ours}, so qrsh -pty n or a min_uid above 0 puts hosts in error."
        yield Finding(ERROR, "shepherd", problem, AGAIN)
    elif patient.settings.devices or patient.settings.scratch:
        for where, values in patient.survey.configurations.items():
            if values.get("shepherd_cmd", ours if where else "") != ours:
                problem = f"shepherd_cmd of {where or 'the cluster'} is not {ours}, so parallel tasks are not served."
                yield Finding(WARNING, "shepherd", problem, f"Remove it with qconf -mconf {where}." if where else AGAIN)


def queue_errors(patient: Patient) -> Iterator[Finding]:
    for instance in patient.instances:
        if "E" in instance.state:
            name = f"{instance.queue}@{instance.host}"
            problem = f"{name} is in error: {'; '.join(instance.messages)}"
            yield Finding(ERROR, "queue", problem, f"Ask sgetools why about that job, then run qmod -cq {name}.")


def hooks(patient: Patient) -> Iterator[Finding]:
    installation, survey = patient.installation, patient.survey
    steps = HOOKS if installation.has_epilog else ("prolog",)
    for name in dict.fromkeys(queue for queue, _ in survey.values if queue):
        missing = [
            step for step in steps if not runs_everywhere(survey.values[name, step], f"{installation.scripts}/{step}")
        ]
        if missing:
            problem = f"queue {name} runs without the sgetools {' and '.join(missing)}."
            yield Finding(ERROR, "hooks", problem, f"{AGAIN} --queue {name}")
    for step in () if patient.runs_other_code else steps:  # An earlier release may not have recorded them.
        if survey.inherited(step) != installation.inherited.get(step, {}):
            problem = f"the site's own {step} has changed since the install, and jobs still run the old one."
            yield Finding(WARNING, "hooks", problem, AGAIN)


def mailers(patient: Patient) -> Iterator[Finding]:
    installation = patient.installation
    ours = [f"{installation.scripts}/{name}" for name in installation.mailers]
    for where, values in patient.survey.configurations.items() if ours else ():
        if not is_none(mailer := values.get("mailer", "")) and mailer not in ours:
            problem = f"the mailer of {where or 'the cluster'} is {mailer}, so its mail lacks the reason."
            yield Finding(WARNING, "mailer", problem, AGAIN)


def jsv(patient: Patient) -> Iterator[Finding]:
    source = patient.settings.source
    if not patient.has_our_jsv and (source == "jsv" or "rule" in patient.settings.document):
        fix = 'sgetools install --jsv, or set source = "schedule" under [hooks].'
        yield Finding(ERROR, "jsv", "the cell does not run our JSV: no rule applies, and prologs may ask qmaster.", fix)
    allowed = parse_switches(patient.cluster.get("jsv_allowed_mod", ""))
    if patient.has_our_jsv:
        installation = patient.installation._replace(engine=patient.cell.engine)
        ours = f"{installation.scripts}/prolog"
        unserved = [name for name, queue in patient.survey.queues.items() if not runs_everywhere(queue["prolog"], ours)]
        for problem, fix in ways_past(installation, patient.settings, unserved, ",".join(allowed)):
            yield Finding(ERROR, "jsv_allowed_mod", problem, fix)
    for switch, refused in (("h", "qhold and qrls are"), ("ac", "`sgetools progress` is")):
        if patient.has_our_jsv and switch not in allowed:
            problem = f"jsv_allowed_mod lacks {switch}, so {refused} refused."
            yield Finding(WARNING, "jsv_allowed_mod", problem, f"Add {switch} to it with qconf -mconf.")


def jsv_helpers(patient: Patient) -> Iterator[Finding]:
    """The site's own JSV and its Python rules."""
    if not patient.has_our_jsv:
        return
    chain = patient.settings.document.values.get("jsv", {})
    chain = chain.get("chain", patient.installation.kept_jsv) if isinstance(chain, dict) else ""
    if chain and isinstance(chain, str):
        closed = site_files.closed_to_the_jsv(chain, patient.home, os.R_OK | os.X_OK)
        if trouble := closed if is_program(chain) else "it is missing, or is not executable.":
            fix = 'Mend that, or set chain = "" under [jsv].'
            yield Finding(ERROR, "chain", f"the site's JSV {chain} cannot be started: {trouble}", fix)
    since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() - _LATELY))
    lines = decode(read_if_present(patient.home.jsv_log, 1 << 20)).split("\n")
    if failures := [line for line in lines if _FAILED_ON_A_JOB.match(line) and line > since]:
        problem = (
            f"a rule or the site's JSV failed on {len(failures)} jobs in the last 15 minutes: {failures[-1][:300]}"
        )
        yield Finding(WARNING, "jsv_log", problem, f"Read {patient.home.jsv_log}.")


def schedule_file(patient: Patient) -> Iterator[Finding]:
    if patient.settings.source == "schedule":
        scheduler = qconf.scheduler(patient.cell)
        is_on = any(switch in scheduler.get("params", "").upper() for switch in ("MONITOR=1", "MONITOR=TRUE"))
        if not is_on or scheduler.get("max_reservation") == "0":
            fix = "With qconf -msconf, put MONITOR=1 in params and set max_reservation above 0."
            yield Finding(ERROR, "schedule", "the schedule file names no jobs, so every prolog asks qmaster.", fix)


def files(patient: Patient) -> Iterator[Finding]:
    home, installation, admin = patient.home, patient.installation, admin_of(patient.cell)
    python, records = installation.python, patient.settings.records
    names = (
        "jsv",
        *HOOKS,
        "send-back",
        *["sensor"] * bool(installation.has_health),
        *installation.mailers,
        *(["shepherd"] if installation.setting("shepherd_cmd") else []),
    )
    programs = (installation.env_program, *(f"{installation.scripts}/{name}" for name in names))
    for path in (python, home.key, records, *programs):
        if not os.path.exists(path):
            yield Finding(ERROR, "files", f"{path} is missing.", "Mount or create it, and run sgetools install.")
    hook_directories = (f"{home.path}/{step}.d" for step in (*HOOKS, "health"))
    guarded = (home.settings, home.state, f"{installation.scripts}/lib", python, records, *hook_directories, *programs)
    for part in dict.fromkeys(filter(None, (locations.writable_by_users(path, [admin.uid]) for path in guarded))):
        problem = f"users can change {part}, and root runs or believes what is in it."
        yield Finding(ERROR, "permissions", problem, f"Give {part} to root or the admin user, and chmod go-w it.")
    if os.path.exists(home.key) and os.stat(home.key).st_mode & 0o077:
        problem = "users can read the signing key, and so sign any values."
        yield Finding(ERROR, "permissions", problem, f"Remove {home.key} and run sgetools install.")
    for path in (home.path, python):
        if part := locations.closed_to(path, admin):
            yield Finding(ERROR, "reach", f"the admin user cannot get past {part}.", "Install from a readable place.")
        elif locations.is_one_hosts_own(path) and not all(patient.snapshots.values()) and len(patient.hosts) > 1:
            problem = f"{path} is in a place that hosts do not usually share."
            yield Finding(WARNING, "reach", problem, "Move it to shared storage. doctor --probe tries every host.")


def room_in_the_store(patient: Patient) -> Iterator[Finding]:
    if not os.path.isdir(records := patient.settings.records):
        return
    disk = os.statvfs(records)
    kinds = (
        (
            "room",
            disk.f_bavail,
            disk.f_blocks,
            _AMPLE_BYTES / disk.f_frsize,
            format_bytes(disk.f_bavail * disk.f_frsize),
        ),
        ("inodes", disk.f_favail, disk.f_files, _AMPLE_INODES, str(disk.f_favail)),
    )
    for what, left, total, ample, words in kinds:
        if left < min(ample, total / 10):
            problem = f"the record store {records} is running out of {what}: {words} left, {left / total:.0%}."
            fix = "See what sgetools prune --older-than 180d --dry-run would free, and set keep_days under [records]."
            yield Finding(ERROR if left < min(ample, total / 10) / 10 else WARNING, "store", problem, fix)


def execd_log(patient: Patient) -> Iterator[Finding]:
    for where, values in ({"the cluster": patient.cluster} | patient.survey.hosts).items():
        parameters = values.get("execd_params", "").upper()
        if "USE_SYSLOG=TRUE" in parameters or "USE_SYSLOG=1" in parameters:
            problem = f"execd logs to syslog on {where}, so limit kills can only be inferred."
            yield Finding(WARNING, "syslog", problem, "Take USE_SYSLOG out of execd_params with qconf -mconf.")


def loader_variables(patient: Patient) -> Iterator[Finding]:
    program, engines = patient.installation.env_program, (patient.cell.engine, patient.installation.engine)
    # During a change of engine, some hosts still run the one that sgetools was installed on.
    engine = next((each for each in engines if each.capabilities.passes_loader_variables), None)
    if engine and os.path.exists(program) and not launcher.is_static(program):
        problem = f"{engine} passes a user's LD_AUDIT to root hooks, and {program} is linked dynamically."
        yield Finding(ERROR, "loader", problem, AGAIN)
    if program == f"{patient.installation.scripts}/env":
        for host in launcher.hosts_of_another_kind(patient.cell):
            problem = f"{HOSTS} has another processor, and cannot start the hooks with {program}."
            fix = f"{AGAIN} --env-program PATH_OF_A_STATIC_ENV_ON_EVERY_HOST"
            yield Finding(ERROR, "loader", problem, fix, (host,))


CHECKS: tuple[Callable[[Patient], Iterator[Finding]], ...] = (
    settings_file,
    upgrade,
    engine,
    hooks,
    mailers,
    queue_errors,
    health,
    jsv,
    jsv_helpers,
    schedule_file,
    watchers,
    files,
    room_in_the_store,
    execd_log,
    devices,
    scratch,
    loader_variables,
)


def examine(patient: Patient) -> list[Finding]:
    return grouped(finding for check in CHECKS for finding in check(patient))
