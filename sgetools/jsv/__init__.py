"""The job submission verifier. The names here, and `sgetools.jsv.testing`, are public: see docs/python-api.md."""

from sgetools.jsv.amounts import Amount, Duration, Memory
from sgetools.jsv.job import Job, ParallelRequest
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.standalone import run

__all__ = ["Amount", "Duration", "Job", "Memory", "ParallelRequest", "Reject", "RejectForNow", "run"]
