"""The ways in which a rule ends a verification early."""

from __future__ import annotations

from sgetools.jsv.protocol import REJECT, REJECT_WAIT


class Reject(Exception):
    """Raise it to refuse the job. The user is shown its text."""

    state = REJECT


class RejectForNow(Reject):
    """A refusal that tells the user to submit the same job later."""

    state = REJECT_WAIT


class NeedsEnvironment(BaseException):
    """A rule has read a variable, and qmaster was not asked to send them. The job is then verified afresh.

    Not an Exception, so that a rule's own `except Exception` lets it through.
    """
