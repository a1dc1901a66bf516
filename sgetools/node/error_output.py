"""Reading the end of a job's error output. Only the conclusion leaves this module, never the user's text."""

from __future__ import annotations

import os

from sgetools.diagnosis.evidence import AttemptSetup
from sgetools.diagnosis.signatures import FAILURES, failure_in
from sgetools.system.children import Errand
from sgetools.system.files import read_tail
from sgetools.system.privileges import Account

_TAIL_BYTES = 1 << 14
_WAIT = 2


def read_failure(attempt: AttemptSetup) -> str:
    """Return the key of FAILURES that it shows. A child reads it as the owner, since the file server may hang."""

    def conclude() -> bytes:
        path = attempt.stderr_path
        if os.path.isdir(path):
            path = os.path.join(path, attempt.stderr_name)
        return failure_in(read_tail(path, _TAIL_BYTES, start=attempt.stderr_offset).decode("utf-8", "replace")).encode()

    try:
        found = Errand(conclude, Account.named(attempt.owner)).result(_WAIT).decode("ascii", "replace")
    except (OSError, KeyError):
        return ""
    return found if found in FAILURES else ""
