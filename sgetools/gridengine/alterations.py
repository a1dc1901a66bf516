"""`jsv_allowed_mod`: what qalter, qhold and qrls may still change once a cell has a server JSV."""

from __future__ import annotations

from sgetools.gridengine.attributes import is_none
from sgetools.gridengine.engines import Capabilities

# All that neither the JSV's signature covers nor decides where a job runs, in the words that the engines share.
_HARMLESS = (
    "ac,h,i,e,o,j,M,N,p,w,a,A,binding,c_interval,c_occasion,ckpt,cwd,dl,hold_jid,hold_jid_ad,js,m,notify,R,r,S,v"
)


def parse_switches(value: str) -> list[str]:
    return [] if is_none(value) else value.replace(",", " ").split()


def widened(value: str, capabilities: Capabilities, *, with_requests: bool) -> str:
    """Return the setting with every harmless switch added, and perhaps those of `-l`."""
    harmless = (*parse_switches(_HARMLESS), *capabilities.soft_switches, *capabilities.request_switches * with_requests)
    return ",".join(dict.fromkeys([*parse_switches(value), *harmless]))


def refused_options(value: str, capabilities: Capabilities) -> list[str]:
    """Return the options of qalter that choose a job's place or resources and that this setting refuses."""
    return [option for option, own in _switches(capabilities).items() if own[0] not in parse_switches(value)]


def allowed_options(value: str, capabilities: Capabilities) -> list[str]:
    """Return those that it allows, in any scope."""
    return [option for option, own in _switches(capabilities).items() if set(own) & set(parse_switches(value))]


def _switches(capabilities: Capabilities) -> dict[str, tuple[str, ...]]:
    own, master, *slave = capabilities.queue_switches
    queues = {"-q": (own, *slave), "-masterq": (master,)}
    return {"-l": capabilities.request_switches, **queues, "-pe": ("pe_name",), "-P": ("P",), "-ar": ("ar",)}
