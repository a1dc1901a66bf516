"""The JSV's seal on a job's terms: what the policy judges and `qalter` can change. By it a host sees what was altered.

It is kept among the variables that the engine has for itself, which `qalter -v` leaves alone.
"""

from __future__ import annotations

from collections.abc import Mapping

from sgetools.grants.requests import SEAL_VARIABLE
from sgetools.grants.signature import is_signed, signed
from sgetools.gridengine.packed_job import Fields
from sgetools.gridengine.submitted_job import INTERNAL_PREFIX, submitted_job

STORED_AS = INTERNAL_PREFIX + SEAL_VARIABLE.removeprefix("SGE_")
Terms = dict[str, str]
"""By the names of the JSV's parameters, but for `pe_range`. Each list is in order, and none is empty."""
REQUEST_TERMS = {"global": "l_hard", "master": "master_l_hard", "slave": "slave_l_hard"}
_OPTIONS = {
    "-q": "q_hard",
    "-masterq": "masterq",
    "-scope master -q": "masterq",
    "-scope slave -q": "slave_q_hard",
    "-P": "P",
    "-tc": "tc",
}
_AS_SENT = (*REQUEST_TERMS.values(), *dict.fromkeys(_OPTIONS.values()), "pe_name")


def terms_of_parameters(parameters: Mapping[str, str]) -> Terms:
    terms = {name: parameters[name] for name in _AS_SENT if name in parameters}
    if "pe_name" in terms:
        terms["pe_range"] = "-".join(dict.fromkeys(parameters.get(name, "1") for name in ("pe_min", "pe_max")))
    return _in_order(terms)


def terms_of_packed_job(fields: Fields) -> Terms:
    job = submitted_job(fields)
    terms = {name: job.options[option][0] for option, name in _OPTIONS.items() if option in job.options}
    terms |= {REQUEST_TERMS[scope]: ",".join(map("=".join, own.items())) for scope, own in job.requests.items()}
    return _in_order(terms | dict(zip(("pe_name", "pe_range"), job.options.get("-pe", ()))))


def seal(key: bytes, job_id: int, owner: str, terms: Terms) -> str:
    return signed(key, job_id, owner, " ".join(["terms", *map("=".join, terms.items())]))


def has_a_seal(fields: Fields) -> bool:
    """Return whether our JSV has seen the job."""
    return bool(_seals(fields))


def sealed_terms(key: bytes, fields: Fields) -> Terms | None:
    """Return the terms as the JSV left them, or None without a valid seal."""
    for text in _seals(fields)[-8:]:
        kind, *words = text.partition(",")[2].split(" ")
        if kind == "terms" and is_signed(key, fields["JB_job_number"], fields["JB_owner"], text):
            return dict(word.partition("=")[::2] for word in words)
    return None


def _seals(fields: Fields) -> list[str]:
    return [item["VA_value"] for item in fields["JB_env_list"] if item["VA_variable"] == STORED_AS]


def _in_order(terms: Terms) -> Terms:
    return {name: ",".join(sorted(text.split(","))) for name, text in terms.items() if text}
