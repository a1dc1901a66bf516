"""Each host's health, from the engine's alarms, the load sensors' own word and the records."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sgetools.errors import SgetoolsError
from sgetools.gridengine.health import OK, OUT, SICK, WARN, Health, health_in_alarm
from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.hosts import QueueInstance
from sgetools.history.failing_hosts import FAILING, read_failing_hosts
from sgetools.history.sources import Sources
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.records.host_health import read_sensor
from sgetools.views.columns import format_time

UNCHECKED = "unchecked"
"""The state of a host whose sensor has not been heard lately."""
TROUBLED = (OUT, SICK, FAILING, WARN)
_WORDS = {
    OUT: "out of service",
    SICK: "sick, but left in service since no more hosts may be out",
    FAILING: "failing jobs",
    WARN: "in doubt",
}


def health_of_hosts(sources: Sources, hosts: Iterable[str], instances: Sequence[QueueInstance]) -> dict[str, Health]:
    alarms = ((each.host, health_in_alarm(text)) for each in instances for text in each.messages)
    closed = {host: health for host, health in alarms if health.state == OUT}
    failing, home, settings = read_failing_hosts(sources), sources.home, sources.settings
    has_sensors = bool(home and _has_sensors(home))

    def health_of(host: str) -> Health:
        own = read_sensor(home, host, settings.health.interval) if home and settings and has_sensors else None
        # The sensor knows first, and has the exact words. But a host takes no jobs until the engine knows that too.
        known = {each.state: each for each in (failing.get(short_name(host)), closed.get(host), own) if each}
        return next((known[state] for state in (*TROUBLED, OK) if state in known), Health(UNCHECKED))

    return {host: health_of(host) for host in hosts}


def _has_sensors(home: Home) -> bool:
    """The sensors' last words outlast an uninstall."""
    try:
        return bool(read_installation(home).has_health)
    except SgetoolsError:
        return False


def health_in_words(state: str, since: float | None) -> str:
    """Return what one of the TROUBLED states means, and since when it holds."""
    return _WORDS[state] + (f", from {format_time(since)}" if since else "")
