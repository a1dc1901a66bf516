"""Execution hosts and queue instances, from `qhost -xml`, `qstat -f -xml` and `qconf -se`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.health import OUT, health_in_alarm
from sgetools.gridengine.inventory import capacities_of, show_all
from sgetools.gridengine.qconf import GLOBAL
from sgetools.gridengine.xml import number, parse_xml

IS_OUT = "!"


class Host(NamedTuple):
    name: str
    arch: str
    cores: int
    load: float | None
    """None while qmaster does not hear from the host."""
    memory_total: float
    memory_used: float


class QueueInstance(NamedTuple):
    queue: str
    host: str
    state: str
    """qstat's letters: `d` disabled, `E` error, `u` unknown, `a` alarm, `s` suspended, and others."""
    slots_used: int
    slots_reserved: int
    slots_total: int
    messages: list[str]

    @property
    def letters(self) -> str:
        """qstat's, and IS_OUT if our load sensor has closed it."""
        return self.state + IS_OUT * any(health_in_alarm(text).state == OUT for text in self.messages)


def fetch_hosts(cell: Cell, timeout: float) -> list[Host]:
    return parse_hosts(cell.run("qhost", "-xml", timeout=timeout))


def parse_hosts(text: str) -> list[Host]:
    hosts = []
    for host in parse_xml(text).iter("host"):
        values = {value.get("name"): value.text or "" for value in host.iter("hostvalue")}
        load = values.get("load_avg", values.get("np_load_avg", "-"))
        if host.get("name") != GLOBAL:
            sizes = number(values.get("mem_total")), number(values.get("mem_used"))
            cores = int(number(values.get("num_proc")))
            known_load = None if load == "-" else number(load)
            hosts.append(Host(host.get("name", ""), values.get("arch_string", ""), cores, known_load, *sizes))
    return hosts


def fetch_queue_instances(cell: Cell, timeout: float) -> list[QueueInstance]:
    """For a user who has no jobs, so that none are sent."""
    return parse_queue_instances(
        cell.run("qstat", "-xml", "-f", "-explain", "aE", "-u", "no.such.user", timeout=timeout)
    )


def parse_queue_instances(text: str) -> list[QueueInstance]:
    instances = []
    for element in parse_xml(text).iter("Queue-List"):
        queue, _, host = element.findtext("name", "").partition("@")
        used, reserved, total = (int(number(element.findtext(f"slots_{kind}"))) for kind in ("used", "resv", "total"))
        texts = (
            child.text or "" for child in element if child.tag in ("message", "load_alarm_reason", "load-alarm-reason")
        )
        messages = list(dict.fromkeys(" ".join(text.split()) for text in texts))
        instances.append(QueueInstance(queue, host, element.findtext("state", ""), used, reserved, total, messages))
    return instances


def fetch_capacities(cell: Cell, hosts: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each host's `complex_values`, and the cell's under `global`."""
    return capacities_of(show_all(cell, "-se", "hostname", [GLOBAL, *hosts]))
