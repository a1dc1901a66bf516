"""A job as qmaster accepted it, in the terms in which qsub would submit it again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sgetools.gridengine.packed_job import Fields
from sgetools.gridengine.values import epoch_seconds

SCOPES = ("global", "master", "slave")
INTERNAL_PREFIX = "__SGE_PREFIX__"
"""Stands for `SGE_` in the variables that qsub itself adds."""
BINARY_BIT, ARRAY_BIT = 0x40, 0x80
_INTERACTIVE_BITS, _NO_SHELL_BIT = 0x1E, 0x100
_MAIL_BITS = {"a": 0x40000, "b": 0x80000, "e": 0x100000, "s": 0x400000}
_CHECKPOINT_BITS = {"m": 1, "s": 2, "x": 4, "n": 8, "r": 0x10}
_NO_PRIORITY = 1024
_PATH_OPTIONS = {"-S": "shell", "-o": "stdout_path", "-e": "stderr_path", "-i": "stdin_path"}
_TEXT_OPTIONS = {"-N": "job_name", "-P": "project", "-A": "account", "-wd": "cwd", "-ckpt": "checkpoint_name"}
_NUMBER_OPTIONS = {"-js": "jobshare", "-ar": "ar", "-tc": "ja_task_concurrency"}
# Open Cluster Scheduler's binding options, with their words by number. The first two numbers mean none.
_SIDES = "- - S s C c N n X x Y y"
_BINDING_WORDS = {
    "-btype": ("new_type", "- - host slot"),
    "-binstance": ("instance", "- - set env pe"),
    "-bunit": ("unit", "- - T ET C E S ES Y EY X EX N EN"),
    "-bstart": ("start", _SIDES),
    "-bstop": ("stop", _SIDES),
}

Options = dict[str, list[str]]


class SubmittedJob(NamedTuple):
    """It has all that sge_request files, the script's `#$` lines and the JSVs added."""

    job_id: int
    submission_time: int
    command: str
    """The script's path as it was typed, or `STDIN`. Under `-b y`, the command."""
    arguments: list[str]
    options: Options
    """Each option's values. A key has what must go before the option: `-soft -l`, `-scope master -q`."""
    requests: dict[str, dict[str, str]]
    """The hard ones: by scope, then by name."""
    environment: dict[str, str]
    origin: dict[str, str]
    """What qsub noted of its own surroundings: `WORKDIR`, `PATH` and the others that a job has as `SGE_O_*`."""
    context: dict[str, str]
    tasks: list[int]
    """An array's first task, last task and step."""
    deadline: int = 0
    """`-dl`"""
    script: str = ""
    """As it was spooled. Empty if it has none, or that is not known."""

    @property
    def is_binary(self) -> bool:
        return self.options["-b"] == ["y"]

    @property
    def task_range(self) -> range:
        first, last, step = self.tasks or (1, 1, 1)
        return range(first, last + 1, step)


def is_interactive(job: Fields) -> bool:
    return bool(_number(job, "type") & _INTERACTIVE_BITS)


def submitted_job(job: Fields) -> SubmittedJob:
    """Return the job in these fields, which are execd's or qstat's."""
    variables, structure = _variables(job, "JB_env_list"), _items(job, "JB_ja_structure")
    own = f"{INTERNAL_PREFIX}O_"
    return SubmittedJob(
        job_id=_number(job, "job_number"),
        submission_time=int(epoch_seconds(_number(job, "submission_time"))),
        command=job.get("JB_script_file", ""),
        arguments=[item.get("ST_name", "") for item in _items(job, "JB_job_args")],
        options={
            option: values for option, *values in (*_options(job), *_placement(job), *_binding(job)) if all(values)
        },
        requests={scope: _resources(lists, "hard") for scope, lists in _request_sets(job) if _resources(lists, "hard")},
        environment={name: value for name, value in variables.items() if not name.startswith("__SGE_PREFIX")},
        origin={name.removeprefix(own): value for name, value in variables.items() if name.startswith(own)},
        context=_variables(job, "JB_context"),
        tasks=_bounds(structure[0]) if structure and _number(job, "type") & ARRAY_BIT else [],
        deadline=int(epoch_seconds(_number(job, "deadline"))),
    )


def _options(job: Fields) -> Iterator[tuple[str, ...]]:
    """Return the options with a plain value, which is empty for none. A `n` is there to undo an sge_request's `y`."""
    yield from ((option, job.get(f"JB_{name}", "")) for option, name in _TEXT_OPTIONS.items())
    yield from ((option, str(_number(job, name) or "")) for option, name in _NUMBER_OPTIONS.items())
    for option, name in _PATH_OPTIONS.items():
        paths = ((item.get("PN_host"), item.get("PN_path", "")) for item in _items(job, f"JB_{name}_list"))
        yield option, ",".join(f"{host or ''}:{path}" if host or ":" in path else path for host, path in paths)
    kind = _number(job, "type")
    flags = {"-b": kind & BINARY_BIT, "-j": _number(job, "merge_stderr"), "-R": _number(job, "reserve")}
    yield from ((option, "y" if is_set else "n") for option, is_set in flags.items())
    yield "-shell", "n" * bool(kind & _NO_SHELL_BIT)
    yield "-r", {1: "y", 2: "n"}.get(_number(job, "restart"), "")
    yield "-pty", "y" * (_number(job, "pty") == 1)
    if _number(job, "notify"):
        yield ("-notify",)
    # Only a manager can have raised it.
    yield "-p", str(min(0, _number(job, "priority") - _NO_PRIORITY) or "")
    yield "-m", _letters(_number(job, "mail_options"), _MAIL_BITS) or "n"
    addresses = (filter(None, (item.get("MR_user"), item.get("MR_host"))) for item in _items(job, "JB_mail_list"))
    yield "-M", ",".join(map("@".join, addresses))
    if job.get("JB_checkpoint_name"):
        interval = _number(job, "checkpoint_interval")
        yield "-c", str(interval or _letters(_number(job, "checkpoint_attr"), _CHECKPOINT_BITS))


def _placement(job: Fields) -> Iterator[tuple[str, ...]]:
    yield "-pe", job.get("JB_pe", ""), ",".join(_slots(*_bounds(item)) for item in _items(job, "JB_pe_range"))
    yield "-masterq", _queues(job, "JB_master_hard_queue_list")
    for scope, lists in _request_sets(job):
        before = f"-scope {scope} " * (scope != "global")
        yield f"{before}-q", _queues(lists, "hard_queue_list")
        yield f"{before}-par", lists.get("allocation_rule", "")
        yield f"{before}-soft -q", _queues(lists, "soft_queue_list")
        yield f"{before}-soft -l", ",".join(map("=".join, _resources(lists, "soft").items()))
    if "JB_request_set_list" in job and job.get("JB_department") != "defaultdepartment":
        yield "-dept", job.get("JB_department", "")


def _slots(low: int, high: int, step: int) -> str:
    """The engine keeps `2,4,6` as a range with a step, which `-pe` does not take."""
    return f"{low}-{high}" if step == 1 and low != high else ",".join(map(str, range(low, high + 1, step)[:1000]))


def _binding(job: Fields) -> Iterator[tuple[str, ...]]:
    for binding in _items(job, "JB_binding"):
        if amount := int(binding.get("BN_amount") or 0):
            yield "-bamount", str(amount)
            for option, (name, words) in _BINDING_WORDS.items():
                yield option, dict(enumerate(words.split())).get(int(binding[f"BN_{name}"]), "").strip("-")
            yield from ((f"-b{name}", binding[f"BN_{name}"].replace("NONE", "")) for name in ("filter", "sort"))
        elif instance := {1: "pe", 2: "env", 3: "set"}.get(int(binding.get("BN_type") or 0)):
            yield "-binding", instance, _strategy({key.removeprefix("BN_parameter_"): binding[key] for key in binding})


def _strategy(binding: Fields) -> str:
    name, _, is_automatic = binding["BN_strategy"].partition("_")
    if name == "explicit":
        return str(binding["explicit"])
    amount = "slots" if int(binding["n"]) >= 2**31 - 1 else binding["n"]
    step = f":{binding['striding_step_size']}" * (name == "striding")
    return f"{name}:{amount}{step}" + f":{binding['socket_offset']},{binding['core_offset']}" * (not is_automatic)


def _request_sets(job: Fields) -> Iterator[tuple[str, Fields]]:
    """Return each scope with its lists, by their names without a prefix."""
    for holder in _items(job, "JB_request_set_list") or [job]:
        lists = {key.partition("_")[2]: value for key, value in holder.items()}
        yield SCOPES[int(lists.get("scope") or 0)], lists


def _resources(lists: Fields, hardness: str) -> dict[str, str]:
    return {item["CE_name"]: item.get("CE_stringval", "") for item in _items(lists, f"{hardness}_resource_list")}


def _queues(holder: Fields, key: str) -> str:
    return ",".join(item["QR_name"] for item in _items(holder, key))


def _variables(job: Fields, key: str) -> dict[str, str]:
    return {item["VA_variable"]: item.get("VA_value", "") for item in _items(job, key) if item.get("VA_variable")}


def _bounds(item: Fields) -> list[int]:
    return [int(item["RN_min"]), int(item["RN_max"]), max(1, int(item["RN_step"]))]


def _letters(bits: int, table: dict[str, int]) -> str:
    return "".join(letter for letter, bit in table.items() if bits & bit)


def _items(holder: Fields, key: str) -> list[Fields]:
    value = holder.get(key) or []
    return [value] if isinstance(value, dict) else value


def _number(job: Fields, name: str) -> int:
    value = job.get(f"JB_{name}")
    return int(value == "true") if value in (None, "", "true", "false") else int(value)
