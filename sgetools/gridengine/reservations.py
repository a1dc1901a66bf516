"""Advance reservations, from `qrstat -xml`."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.xml import moment, number, parse_xml


class Reservation(NamedTuple):
    owner: str
    start: float
    end: float
    slots: dict[str, int]
    """By queue instance."""


def fetch_reservations(cell: Cell, timeout: float) -> dict[int, Reservation]:
    listed = cell.run("qrstat", "-xml", "-u", "*", timeout=timeout, check=False)
    ids = ",".join(map(str, parse_reservations(listed))) if "<ar_summary" in listed else ""
    return parse_reservations(cell.run("qrstat", "-xml", "-ar", ids, timeout=timeout)) if ids else {}


def parse_reservations(text: str) -> dict[int, Reservation]:
    found = {}
    for each in parse_xml(text).iter("ar_summary"):
        slots = {one.get("queue_instance", ""): one.get("slots") for one in each.iter("granted_slots")}
        slots |= {one.findtext("queue_instance", ""): one.findtext("slots") for one in each.iter("exec_queue")}
        start, end = (moment(each.findtext(f"{name}_time")) for name in ("start", "end"))
        counts = {name: int(number(text)) for name, text in slots.items()}
        found[int(number(each.findtext("id")))] = Reservation(each.findtext("owner", ""), start, end, counts)
    return found
