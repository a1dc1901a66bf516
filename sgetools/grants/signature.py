"""The JSV's signature on a job's number, owner and requests, which lets root believe them on the host."""

from __future__ import annotations

import hmac
from collections.abc import Iterable

from sgetools.grants.requests import Requests
from sgetools.system.text import encode


def sign(key: bytes, job_id: int, owner: str, requests: Requests) -> str:
    payload = requests.dumps()
    return f"{_mac(key, job_id, owner, payload)},{payload}"


def verify(key: bytes, job_id: int, owners: Iterable[str], signatures: Iterable[str]) -> tuple[str, Requests] | None:
    """Return the owner and requests that the JSV signed for this job, or None. Two that differ count as none."""
    valid = set()
    # Users can add any number of both, so look at few: an honest job has one of each.
    owners = sorted(set(owners))[:8]
    for signature in sorted(set(signatures))[:8]:
        mac, _, payload = signature.partition(",")
        for owner in owners:
            if hmac.compare_digest(encode(mac), encode(_mac(key, job_id, owner, payload))):
                valid.add((owner, Requests.loads(payload)))
    return valid.pop() if len(valid) == 1 else None


def _mac(key: bytes, job_id: int, owner: str, payload: str) -> str:
    return hmac.digest(key, encode(f"1\n{job_id}\n{owner}\n{payload}"), "sha256").hex()
