"""What works differently for users once sgetools is installed. The plan, the docs and the tests all go by this list."""

from __future__ import annotations

from sgetools.gridengine.alterations import allowed_options, refused_options
from sgetools.gridengine.attributes import is_none
from sgetools.home.installation import Installation

DIFFERENCES = {
    "qalter": "a server JSV takes qalter {options} away. qalter's other options, qhold and qrls go on working.",
    "altered": (
        "the JSV does not see a job again after qalter {altering}, so its prolog holds it to the rules, and puts it in "
        "error if they forbid it."
    ),
    "newline": "a job is rejected if a line in one of its arguments imitates the JSV protocol.",
    "removed directory": (
        "a job that removes or closes its working or output directory is in error until the watcher removes it. "
        "Accounting then says failed 26 or 28, and a program that waits for it may be told that it failed. "
        "--no-epilog avoids this."
    ),
    "small limit": (
        "where root cannot lift a job's limits, as in a container, a job with under 16M of h_vmem or h_data "
        "goes into error if the site has a prolog of its own, and skips the site's epilog."
    ),
    "message": (
        "a job that is killed, fails of a known cause or loses a step gets the reason in its error output, "
        "unless [hooks] has tell_user = false."
    ),
}


def differences(installation: Installation, allowed: str) -> list[str]:
    """Return those that apply. `allowed` is `jsv_allowed_mod` after the install."""
    jsv = installation.setting("jsv_url")
    refused = refused_options(allowed, installation.engine.capabilities)
    altering = allowed_options(allowed, installation.engine.capabilities)
    own_hooks = (each.original for each in installation.settings if each.queue)
    applies = {
        "qalter": jsv and is_none(jsv.original) and refused,
        "altered": jsv and altering and installation.engine.has_been_run,
        "newline": jsv,
        "removed directory": installation.has_epilog,
        "small limit": installation.inherited or not all(map(is_none, own_hooks)),
        "message": True,
    }
    words = {"options": ", ".join(refused), "altering": ", ".join(altering)}
    return [text.format(**words) for name, text in DIFFERENCES.items() if applies[name]]
