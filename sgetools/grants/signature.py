"""The JSV's signature on a job's number, owner and requests, which lets root believe them on the host."""

from __future__ import annotations

import hmac
from collections.abc import Iterable

from sgetools.grants.requests import Requests
from sgetools.system.text import encode


def sign(key: bytes, job_id: int, owner: str, requests: Requests) -> str:
    return signed(key, job_id, owner, requests.dumps())


def signed(key: bytes, job_id: int, owner: str, payload: str) -> str:
    mac = hmac.digest(key, encode(f"1\n{job_id}\n{owner}\n{payload}"), "sha256").hex()
    return f"{mac},{payload}"


def is_signed(key: bytes, job_id: int, owner: str, text: str) -> bool:
    return hmac.compare_digest(encode(text), encode(signed(key, job_id, owner, text.partition(",")[2])))


def verify(key: bytes, job_id: int, owners: Iterable[str], signatures: Iterable[str]) -> tuple[str, Requests] | None:
    """Return the owner and requests that the JSV signed for this job, or None. Two that differ count as none."""
    valid = set()
    # Users can add any number of both, so look at few: an honest job has one of each.
    owners = sorted(set(owners))[:8]
    for signature in sorted(set(signatures))[:8]:
        payload = signature.partition(",")[2]
        for owner in owners:
            if payload[:1].isdigit() and is_signed(key, job_id, owner, signature):  # A seal begins with a word.
                valid.add((owner, Requests.loads(payload)))
    return valid.pop() if len(valid) == 1 else None
