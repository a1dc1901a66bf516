"""What `qalter` gets past, since no JSV sees a job a second time. The prolog closes most of it."""

from __future__ import annotations

from collections.abc import Sequence

from sgetools.gridengine.alterations import allowed_options
from sgetools.home.installation import Installation
from sgetools.settings.loading import Settings


def unchecked_after_qalter(installation: Installation, settings: Settings, unserved: Sequence[str]) -> list[str]:
    """Return why an altered job may go unchecked, each as a clause. `unserved` are the queues without our prolog."""
    values = settings.document.values
    rules = [rule for rule in values["rule"] if isinstance(rule, dict)] if isinstance(values.get("rule"), list) else []
    jsv = values["jsv"] if isinstance(values.get("jsv"), dict) else {}
    in_python = [str(rule.get("name")) for rule in rules if "python" in rule and not rule.get("warn_only")]
    reasons = {
        f"a host cannot read a job's requests on {installation.engine}, for the rules or for granted values": (
            not installation.engine.has_been_run and (rules or settings.source == "jsv")
        ),
        f"a host does not run the Python of rule {', '.join(in_python)}": in_python,
        "a host does not run the site's own JSV": jsv.get("chain", installation.kept_jsv),
        f"queue {', '.join(unserved)} lacks our prolog": unserved and rules,
    }
    return [reason for reason, holds in reasons.items() if holds]


def ways_past(
    installation: Installation, settings: Settings, unserved: Sequence[str], switches: str
) -> list[tuple[str, str]]:
    """Return each way past the policy that this `jsv_allowed_mod` leaves, with its fix."""
    options = ", ".join(allowed_options(switches, installation.engine.capabilities))
    example = installation.engine.capabilities.request_switches[0]
    fix = f"With qconf -mconf, take such options out of jsv_allowed_mod: -l is {example} there."
    reasons = unchecked_after_qalter(installation, settings, unserved) if options else []
    return [(f"a user can pass the policy with qalter {options}: {reason}.", fix) for reason in reasons]
