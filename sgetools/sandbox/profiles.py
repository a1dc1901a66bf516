"""The kinds of cell that a sandbox can be."""

from __future__ import annotations

from typing import NamedTuple

_DOMAIN = "cluster.example"


class Profile(NamedTuple):
    is_stock: bool
    """The engine's installed defaults, full domain names, an aliased host and a subordinate queue."""
    has_site_scripts: bool
    """A prolog, an epilog and a JSV of the site's own."""

    def dns_name(self, host: str) -> str:
        return f"{host}.{_DOMAIN}" if self.is_stock else host

    def engine_name(self, host: str) -> str:
        """Return the name that qmaster has for a host. `host_aliases` gives node2 that of a second network."""
        return self.dns_name("node2-ib" if self.is_stock and host == "node2" else host)


PROFILES = {
    "quick": Profile(is_stock=False, has_site_scripts=False),
    "stock": Profile(is_stock=True, has_site_scripts=True),
    "bare": Profile(is_stock=True, has_site_scripts=False),
}
