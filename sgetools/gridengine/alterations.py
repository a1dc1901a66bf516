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


def widened(value: str, capabilities: Capabilities) -> str:
    """Return the setting with every harmless switch added."""
    return ",".join(dict.fromkeys([*parse_switches(value), *parse_switches(_HARMLESS), *capabilities.soft_switches]))


def refused_options(value: str, capabilities: Capabilities) -> list[str]:
    """Return the options of qalter that choose a job's place or resources and that this setting refuses."""
    options = {"-l": capabilities.request_switches[0], "-q": capabilities.queue_switches[0]}
    options |= {"-masterq": capabilities.queue_switches[1], "-pe": "pe_name", "-P": "P", "-ar": "ar"}
    return [option for option, switch in options.items() if switch not in parse_switches(value)]
