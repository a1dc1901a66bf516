"""`sgetools` in a job's spool directory: what the prolog established, for whoever comes after it."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.files import write_atomically
from sgetools.grants import SIGNATURE_VARIABLE, Requests, verify
from sgetools.gridengine.spool import JobSpool, split_variable
from sgetools.text import encode, printable

_FILE = "sgetools"


class JobNotes(NamedTuple):
    owner: str
    requests: Requests
    stderr_offset: int = 0
    """Where this attempt's error output begins, in a file that earlier jobs may have written to."""
    refusal: str = ""
    """Why the prolog did not let the job start."""


def write_notes(spool: JobSpool, notes: JobNotes) -> None:
    fields = notes._asdict() | {"requests": notes.requests.dumps()}
    text = "".join(f"{key}={printable(str(value))}\n" for key, value in fields.items())
    write_atomically(f"{spool.path}/{_FILE}", encode(text))


def read_notes(spool: JobSpool) -> JobNotes | None:
    fields = dict(line.partition("=")[::2] for line in spool.read(_FILE).splitlines())
    if not fields:
        return None
    return JobNotes(
        fields["owner"], Requests.loads(fields["requests"]), int(fields["stderr_offset"]), fields["refusal"]
    )


def signed_notes(spool: JobSpool, key: bytes, environment: list[bytes]) -> JobNotes | None:
    """What the JSV signed, if the job's environment holds a valid signature."""
    prefix = encode(SIGNATURE_VARIABLE + "=")
    signatures = [split_variable(line)[1] for line in environment if line.startswith(prefix)]
    signed = verify(key, spool.job_id, spool.config_values.get("job_owner", ()), signatures)
    return JobNotes(*signed) if signed else None
