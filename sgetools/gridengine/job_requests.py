"""A job's hard requests, from `qstat -j -xml`."""

from __future__ import annotations

from xml.etree.ElementTree import Element

SCOPES = ("global", "master", "slave")


def hard_requests(job: Element) -> dict[str, dict[str, str]]:
    """By scope, then by name. Only Open Cluster Scheduler has scopes other than `global`."""
    lists = {"global": job.find("JB_hard_resource_list")}
    for request_set in job.iterfind("JB_request_set_list/*"):
        lists[SCOPES[int(request_set.findtext("JRS_scope", "0"))]] = request_set.find("JRS_hard_resource_list")
    return {
        scope: {entry.findtext("CE_name", ""): entry.findtext("CE_stringval", "") for entry in entries}
        for scope, entries in lists.items()
        if entries is not None
    }
