"""What a job asks for, as far as that decides where it can run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

Resources = tuple[tuple[str, str], ...]
"""Full names with their values."""
_ANY_NUMBER = 9_999_999  # The engine's end of an open range.


class Request(NamedTuple):
    owner: str
    groups: tuple[str, ...] = ()
    """Those that the job may have been submitted with."""
    project: str = ""
    resources: Resources = ()
    master_resources: Resources = ()
    slave_resources: Resources = ()
    queues: tuple[str, ...] = ()
    master_queues: tuple[str, ...] = ()
    pe: str = ""
    slots: tuple[range, ...] = (range(1, 2),)
    may_be_reserved: bool = False
    """Whether it may be in an advance reservation, where quotas do not count."""
    may_be_immediate: bool = False

    @property
    def fewest_slots(self) -> int:
        return min(each.start for each in self.slots)

    @property
    def slot_range(self) -> str:
        """As `-pe` takes it."""
        ends = ((each.start, each[-1] if each[-1] < _ANY_NUMBER else "") for each in self.slots)
        return ",".join(f"{low}" if low == high else f"{low}-{high}" for low, high in ends)

    @property
    def asked(self) -> dict[str, str]:
        """Its resources in any scope."""
        return dict((*self.slave_resources, *self.master_resources, *self.resources))

    def with_resource(self, name: str, text: str | None) -> Request:
        """Return it with another value in each scope that has the resource, or with None without the resource."""

        def changed(resources: Resources) -> Resources:
            pairs = ((key, text if key == name else value) for key, value in resources)
            return tuple((key, value) for key, value in pairs if value is not None)

        added = ((name, text),) if text is not None and name not in self.asked else ()
        return self._replace(
            resources=changed(self.resources) + added,
            master_resources=changed(self.master_resources),
            slave_resources=changed(self.slave_resources),
        )

    def with_scopes(self, hard: Mapping[str, Mapping[str, str]]) -> Request:
        own, master, slave = (tuple(sorted(hard.get(scope, {}).items())) for scope in ("global", "master", "slave"))
        return self._replace(resources=own, master_resources=master, slave_resources=slave)


def slot_ranges(text: str) -> tuple[range, ...]:
    """Return the ranges of `-pe`, such as `2-4,8`."""
    bounds = re.findall(r"(?a)(\d{1,9})(?:-(\d{1,10}))?", text)
    return tuple(range(max(1, int(low)), max(1, int(low), int(high or 0)) + 1) for low, high in bounds) or (
        range(1, 2),
    )
