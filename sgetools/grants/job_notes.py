"""`sgetools` in a job's spool directory: what the prolog established, for whoever comes after it."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.grants.requests import (
    GRANTED_PREFIX,
    SIGNATURE_VARIABLE,
    USUAL_RULES,
    Requests,
    SlaveRules,
    variable_name,
)
from sgetools.gridengine.spool import JobSpool, split_variable
from sgetools.gridengine.values import format_plain
from sgetools.system.files import write_atomically
from sgetools.system.text import encode, printable

_FILE = "sgetools"


class JobNotes(NamedTuple):
    owner: str
    requests: Requests
    stderr_offset: int = 0
    """Where this attempt's error output begins, in a file that earlier jobs may have written to."""
    refusal: str = ""
    """Why the prolog did not let the job start."""
    source: str = "jsv"
    """Where the requests are from. The schedule file has no limits."""
    provided: dict[str, str] = {}
    """The variables that name its devices and its scratch directory."""
    slave_rules: SlaveRules = USUAL_RULES
    stdout_offset: int = 0
    slave_slots: int = 0
    """The job's slots here, on a host that is not its master."""
    added: tuple[str, ...] = ()
    """The names of the variables that the site's hooks have added."""

    def granted(self, spool: JobSpool) -> dict[str, float]:
        """Return each consumable's total on this host."""
        if self.slave_slots:
            return self.requests.granted(self.slave_slots, is_master=False)
        return self.requests.granted(spool.host_slots, self.slave_rules)

    def variables(self, spool: JobSpool) -> dict[str, str]:
        """Return the job's `SGE_RES_*`, `SGE_GRANTED_*` and provided variables."""
        granted = {variable_name(GRANTED_PREFIX, name): format_plain(n) for name, n in self.granted(spool).items()}
        return self.requests.request_variables() | granted | self.provided


def write_notes(spool: JobSpool, notes: JobNotes) -> None:
    fields = notes._asdict() | {
        "requests": notes.requests.dumps(),
        "added": " ".join(notes.added),
        "slave_rules": "".join(str(int(rule)) for rule in notes.slave_rules),
    }
    del fields["provided"]
    fields |= {f"${name}": value for name, value in notes.provided.items()}
    text = "".join(f"{key}={printable(str(value))}\n" for key, value in fields.items())
    write_atomically(f"{spool.path}/{_FILE}", encode(text))


def read_notes(spool: JobSpool) -> JobNotes | None:
    fields = dict(line.partition("=")[::2] for line in spool.read(_FILE).splitlines())
    if not fields:
        return None
    provided = {key[1:]: value for key, value in fields.items() if key.startswith("$")}
    requests, offset = Requests.loads(fields["requests"]), int(fields["stderr_offset"])
    rules = SlaveRules(*(digit == "1" for digit in fields.get("slave_rules", "")))
    head = fields["owner"], requests, offset, fields["refusal"], fields["source"]
    numbers = int(fields.get("stdout_offset", 0)), int(fields.get("slave_slots", 0))
    return JobNotes(*head, provided, rules, *numbers, tuple(fields.get("added", "").split()))


def signed_notes(spool: JobSpool, key: bytes, environment: list[bytes]) -> JobNotes | None:
    """Return what the JSV signed, if the job's environment holds a valid signature."""
    from sgetools.grants.signature import verify  # The epilog can do without it.

    prefix = encode(SIGNATURE_VARIABLE + "=")
    signatures = [split_variable(line)[1] for line in environment if line.startswith(prefix)]
    signed = verify(key, spool.job_id, spool.config_values.get("job_owner", ()), signatures)
    return JobNotes(*signed) if signed else None
