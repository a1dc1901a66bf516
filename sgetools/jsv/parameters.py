"""The JSV parameters, and the values that a JSV may give them.

On a value that it cannot parse, qmaster stops reading and leaves the rest of the answer for the next job.
So nothing is sent that does not match here.
"""

from __future__ import annotations

import re
from datetime import datetime
from functools import lru_cache

from sgetools.jsv.protocol import Unsendable, parameter_line
from sgetools.system.text import suggestion

READ_ONLY = ("VERSION", "CONTEXT", "CLIENT", "USER", "GROUP", "JOB_ID", "CMDNAME")
FLAGS = ("b", "j", "notify", "R", "r", "shell")
DATES = ("a", "dl")
SCOPED = ("master_l_hard", "slave_l_hard", "slave_q_hard")
# Open Cluster Scheduler sends these lists twice.
ALIASES = {f"global_{name}": name for name in ("l_hard", "l_soft", "q_hard", "q_soft")} | {"master_q_hard": "masterq"}


def _list_of(item: str) -> str:
    return rf"{item}(?:,{item})*"


_COUNT = r"(?:0|[1-9]\d{0,8})"
_WORD = r"[^\s,]+"
_FORMS = {
    "A|N|P|ckpt|pe_name|display": (r"\S+", "one word"),
    "cwd": (r"/.*", "an absolute path"),
    r"CMDARG\d+": (r".+", "one line"),
    "|".join(FLAGS): ("[yn]", "y or n"),
    "|".join(DATES): (r"(?:19[7-9]|20\d)\d{9}(?:\.\d\d)?", "a date as YYYYMMDDhhmm.ss"),
    r"CMDARGS|ar|js|tc|pe_min|pe_max|t_min|t_max|t_step|bamount": (_COUNT, "a whole number"),
    r"binding_(?:amount|step|socket|core|exp_n|exp_(?:socket|core)\d{1,3})": (r"0|[1-9]\d{0,3}", "a whole number"),
    "binding_strategy": ("linear|linear_automatic|striding|striding_automatic|explicit|no_job_binding", "a strategy"),
    "binding_type|binstance": ("set|env|pe", "set, env or pe"),
    "btype|bunit|bstrategy|bstart|bstop|bfilter|bsort": (r"\w+", "one word"),
    "p": (r"0|-?(?:[1-9]\d{0,2}|10[01]\d|102[0-3])|1024", "a number from -1023 to 1024"),
    "o|e|i|S": (_list_of(r"(?:[\w.-]*:)?[^\s,:][^,:]*"), "[host:]path,..."),
    "ac": (_list_of(r"[^\s,=]+(?:=[^,]*)?"), "name=value,..."),
    "h": ("[un]", "u or n"),
    "hold_jid|hold_jid_ad": (_list_of(_WORD), "a list of jobs"),
    "m": ("[beasn]+", "letters out of beasn"),
    "M": (_list_of(r"[^\s,@]+(?:@[^\s,@]+)?"), "user[@host],..."),
    "w": ("[ewnvp]", "one of e, w, n, v, p"),
    "l_hard|l_soft|master_l_hard|slave_l_hard": (_list_of(rf"[^\s,=]+={_WORD}"), "name=value,..."),
    "q_hard|q_soft|masterq|slave_q_hard": (_list_of(_WORD), "a list of queues"),
}
_COMPILED = [(re.compile(names), re.compile(form, re.ASCII), words) for names, (form, words) in _FORMS.items()]
# The engines store or parse these wrongly.
_BROKEN = ("c_interval", "c_occasion")


@lru_cache(maxsize=256)
def _form_of(name: str) -> tuple[re.Pattern[str], str] | None:
    return next(((form, words) for names, form, words in _COMPILED if names.fullmatch(name)), None)


def is_parameter(name: str) -> bool:
    return name in READ_ONLY or name in _BROKEN or bool(_form_of(name))


@lru_cache(maxsize=256)  # Rules set the same values again and again.
def check_change(name: str, value: str | None) -> None:
    """Raises Unsendable unless qmaster would take it. None deletes."""
    if not (found := _form_of(name)):
        known = (word for names in _FORMS for word in names.split("|") if word.isidentifier())
        problem = "cannot be changed" if is_parameter(name) else f"is not a JSV parameter.{suggestion(name, known)}"
        raise Unsendable(f"{name[:40]} {problem}")
    if value is None:
        if name in ("N", *FLAGS):
            raise Unsendable(f"{name} cannot be deleted")
        return
    parameter_line(name, value)
    if not found[0].fullmatch(value) or (name in DATES and not parse_date(value)):
        raise Unsendable(f"{name} takes {found[1]}, not {value[:60]!r}")


def parse_date(text: str) -> datetime | None:
    try:
        return datetime.strptime(text if "." in text else f"{text}.00", "%Y%m%d%H%M.%S")
    except ValueError:
        return None


def as_a_jsv_writes_it(name: str, value: str) -> str:
    """qmaster sends months counted from 0, but reads them counted from 1."""
    is_date = name in DATES and re.fullmatch(r"\d{12}\.\d\d", value, re.ASCII)
    return f"{value[:4]}{int(value[4:6]) + 1:02}{value[6:]}" if is_date else value


def across_the_wire(name: str, value: str | None) -> str | None:
    """qmaster reads `shell` the other way round from how it sends it."""
    return {"y": "n", "n": "y"}.get(value or "", value) if name == "shell" else value
