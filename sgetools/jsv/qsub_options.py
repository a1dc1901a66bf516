"""What qmaster would send a JSV for a qsub command line, worked out without submitting anything."""

from __future__ import annotations

import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence

from sgetools.errors import SgetoolsError
from sgetools.gridengine.complexes import Complexes, parse_resource_list
from sgetools.gridengine.engines import Engine
from sgetools.gridengine.ranges import first_slot_range
from sgetools.gridengine.values import format_plain, parse_number
from sgetools.jsv.amounts import BY_TYPE
from sgetools.jsv.parameters import parse_date
from sgetools.jsv.protocol import Submission
from sgetools.system.text import suggestion

_BY_THEIR_OWN_NAME = "A N P ar ckpt e i o S m M p js tc w hold_jid hold_jid_ad masterq"
_AS_GIVEN = {f"-{name}": name for name in _BY_THEIR_OWN_NAME.split()} | {"-wd": "cwd"}
_YES_OR_NO = ("-b", "-j", "-R", "-r", "-shell")
_OF_NO_CONCERN = {"-terse": 0, "-verify": 0, "-sync": 1, "-now": 1, "-jsv": 1, "-C": 1, "-pty": 1, "-c": 1, "-dc": 1}
# Open Cluster Scheduler's, with what it tells a JSV of a job that has none.
_UNBOUND = {"bamount": "0", "btype": "slot", "bunit": "C", "bstrategy": "packed", "binstance": "set"}
_UNBOUND |= dict.fromkeys(("bstart", "bstop", "bfilter", "bsort"), "NONE")
_AS_GIVEN |= {f"-{name}": name for name in _UNBOUND}
_OF_NO_CONCERN |= {"-dept": 1, "-par": 1, "-display": 1, "-suspend_remote": 1, "-sc": 1}
_OF_NO_CONCERN |= dict.fromkeys(("-noshell", "-nostdin", "-verbose"), 0)
_OTHERS = "-l -q -pe -t -v -V -ac -a -dl -h -cwd -notify -hard -soft -binding -scope -clear -@"
_MAX_SCRIPT_BYTES = 1 << 20


def submission_for(
    words: Sequence[str],
    user: str,
    group: str,
    complexes: Complexes,
    *,
    defaults: Sequence[str] = (),
    environment: Mapping[str, str] = {},
    interactive: bool = False,
    engine: Engine | None = None,
) -> Submission:
    """`defaults` are sge_request files. Those, then the script's `#$` lines, then `words` apply, as in qsub."""
    probe = _Options(complexes, environment)
    command = probe.read(words)
    options = _Options(complexes, environment)
    for path in defaults:
        options.read(_options_in(path, ""))
    if command and probe.parameters.get("b") != "y":
        options.read(_options_in(command[0], "#$"))
    options.read(words)
    script, *arguments = command or ["NONE" if interactive else "STDIN"]
    parameters = {"VERSION": "1.0", "CONTEXT": "server", "CLIENT": "qmaster", "USER": user, "GROUP": group}
    parameters |= {"JOB_ID": "1", "CMDNAME": script, "CMDARGS": str(len(arguments))}
    parameters |= {f"CMDARG{at}": argument for at, argument in enumerate(arguments)}
    parameters |= _UNBOUND if engine and engine.capabilities.is_cluster_scheduler else {}
    parameters |= {"A": "sge", "N": os.path.basename(script)} | options.parameters
    return Submission(parameters, options.variables | ({"QRSH_PORT": "localhost:1"} if interactive else {}))


def _options_in(path: str, prefix: str) -> list[str]:
    if not os.path.isfile(path):
        return []
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = [
            line.removeprefix(prefix) for line in file.read(_MAX_SCRIPT_BYTES).splitlines() if line.startswith(prefix)
        ]
    try:
        return [word for line in lines for word in shlex.split(line, comments=True)]
    except ValueError as error:
        raise SgetoolsError(f"{path}: {error}.") from None


class _Options:
    def __init__(self, complexes: Complexes, environment: Mapping[str, str]) -> None:
        self.parameters: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self._complexes, self._environment = complexes, environment

    def read(self, words: Sequence[str]) -> list[str]:
        """Returns what follows the options."""
        self._hardness, self._scope = "hard", ""
        rest = iter(words)
        for word in rest:
            if not word.startswith("-"):
                return [word, *rest]
            try:
                self._take(word, rest)
            except StopIteration:
                raise SgetoolsError(f"qsub's option {word} needs a value.") from None
        return []

    def _take(self, option: str, rest: Iterator[str]) -> None:
        parameters = self.parameters
        if option in _AS_GIVEN:
            parameters[_AS_GIVEN[option]] = next(rest)
        elif option in _YES_OR_NO:
            value = next(rest)[:1].lower()
            parameters.pop(option[1:], None)
            if value == ("n" if option == "-shell" else "y"):
                parameters[option[1:]] = value
        elif option in _OF_NO_CONCERN:
            for _ in range(_OF_NO_CONCERN[option]):
                next(rest)
        elif option in ("-hard", "-soft"):
            self._hardness = option[1:]
        elif option == "-scope":
            self._scope = f"{next(rest)}_".removeprefix("global_")
        elif option == "-l":
            self._request(next(rest))
        elif option in ("-q", "-ac"):
            name = "ac" if option == "-ac" else f"{self._scope}q_{self._hardness}".replace("master_q_hard", "masterq")
            parameters[name] = ",".join(filter(None, (parameters.get(name), next(rest))))
        elif option == "-pe":
            parameters["pe_name"] = next(rest)
            parameters["pe_min"], parameters["pe_max"], _ = _bounds(option, first_slot_range(next(rest)))
        elif option == "-t":
            if (bounds := _bounds(option, next(rest))) != ("1", "1", "1"):
                parameters["t_min"], parameters["t_max"], parameters["t_step"] = bounds
        elif option == "-v":
            pairs = (item.partition("=") for item in next(rest).split(","))
            self.variables |= {name: value if has else self._environment.get(name, "") for name, has, value in pairs}
        elif option == "-V":
            self.variables |= self._environment
        elif option in ("-a", "-dl"):
            parameters[option[1:]] = _date_as_sent(option, next(rest))
        elif option in ("-h", "-notify", "-cwd"):
            parameters[option[1:]] = {"-h": "u", "-notify": "y"}.get(option) or os.getcwd()
        elif option == "-binding":
            strategy = next(rest)
            strategy, _, amount = (next(rest) if strategy in ("set", "env", "pe") else strategy).partition(":")
            parameters |= {"binding_strategy": strategy, "binding_amount": amount.partition(":")[0] or "1"}
        elif option == "-clear":
            parameters.clear()
        elif option == "-@":
            self.read([word for word in _options_in(next(rest), "") if word != "-@"])
        else:
            known = (*_AS_GIVEN, *_YES_OR_NO, *_OF_NO_CONCERN, *_OTHERS.split())
            raise SgetoolsError(f"{option} is not an option of qsub.{suggestion(option, known)}")

    def _request(self, text: str) -> None:
        parameter = f"{self._scope}l_{self._hardness}"
        requests = parse_resource_list(self.parameters.get(parameter, ""))
        for typed, value in parse_resource_list(text).items():
            name, kind = self._complexes.full_name(typed), self._complexes.type_of(typed)
            amount = parse_number(value) if kind in BY_TYPE else 0
            requests[name] = format_plain(amount) if kind == "TIME" else value
        self.parameters[parameter] = ",".join(f"{name}={value}" for name, value in requests.items())


def _bounds(option: str, text: str) -> tuple[str, str, str]:
    match = re.fullmatch(r"(\d*)(-?)(\d*)(?::(\d+))?", text, re.ASCII)
    if not match or not (match[1] or match[3]):
        raise SgetoolsError(f"{option} takes a number or a range, not {text!r}.")
    return match[1] or "1", match[3] or ("9999999" if match[2] else match[1]), match[4] or "1"


def _date_as_sent(option: str, text: str) -> str:
    """Return `[[CC]YY]MMDDhhmm[.SS]` as qmaster sends it: in full, with months counted from 0."""
    digits, _, seconds = text.partition(".")
    century = "20" if digits[:2] < "69" else "19"
    year = {8: time.strftime("%Y"), 10: century, 12: ""}.get(len(digits))
    if year is None or not (date := parse_date(f"{year}{digits}.{seconds or '00'}")):
        raise SgetoolsError(f"{option} takes a time as [[CC]YY]MMDDhhmm[.SS], not {text!r}.")
    return f"{date:%Y}{date.month - 1:02}{date:%d%H%M.%S}"
