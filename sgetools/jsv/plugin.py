"""A site's Python function, run in a process of its own so that nothing it does can reach the conversation."""

from __future__ import annotations

import math
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe

from sgetools.errors import SgetoolsError
from sgetools.gridengine.complexes import Complexes
from sgetools.jsv.job import Job, apply_changes, changes_of
from sgetools.jsv.outcomes import NeedsEnvironment, Reject, RejectForNow
from sgetools.system.children import abandon, fork

Rule = Callable[[Job], object]


class HelperFailed(SgetoolsError):
    """A plugin or a site's own JSV gave no usable answer."""


def load_function(path: str, name: str) -> Rule:
    sys.path.insert(0, os.path.dirname(path))  # As for a script: the modules beside it can be imported.
    function: Rule | None = runpy.run_path(path).get(name)
    if not callable(function):
        raise HelperFailed(f"{path} has no function {name}")
    return function


class Plugin:
    def __init__(self, load: Callable[[], Rule], timeout: float) -> None:
        """`load` is called in the other process."""
        self._load, self._timeout = load, timeout
        self._worker: tuple[int, Connection] | None = None
        self._complexes_sent: Complexes | None = None

    def __call__(self, job: Job) -> None:
        """Changes the job, raises what the function raised to refuse it, or raises HelperFailed and changes nothing."""
        is_new = not self._worker or job.complexes is not self._complexes_sent
        self._complexes_sent = job.complexes
        outcome, value = self._exchange((job.submission, changes_of(job), job.complexes if is_new else None))
        if outcome == "changes":
            apply_changes(job, value)  # type: ignore[arg-type]
        else:
            raise _RAISED[outcome](value)

    def check(self) -> None:
        """Raises HelperFailed if the function cannot be loaded."""
        outcome, value = self._exchange(None)
        self.close()
        if outcome == "failed":
            raise HelperFailed(value)

    def close(self) -> None:
        if self._worker:
            (pid, connection), self._worker = self._worker, None
            connection.close()
            abandon(pid)

    def _exchange(self, request: object) -> tuple[str, object]:
        try:
            _, connection = self._worker = self._worker or self._start()
            connection.send(request)
            if connection.poll(self._timeout):
                reply: tuple[str, object] = connection.recv()
                return reply
            problem = f"no answer within {self._timeout:g} s"
        except (OSError, EOFError):
            problem = "its process died"
        self.close()
        raise HelperFailed(problem)

    def _start(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        with theirs:
            return fork(lambda: _work(self._load, theirs, math.ceil(self._timeout) + 1), keep=theirs.fileno()), ours


_RAISED: dict[str, type[BaseException]] = {
    "reject": Reject,
    "later": RejectForNow,
    "environment": NeedsEnvironment,
    "failed": HelperFailed,
}


def _work(load: Callable[[], Rule], connection: Connection, patience: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    function, complexes = None, Complexes(())
    while True:
        request = connection.recv()
        signal.alarm(patience)  # For the case that qmaster has killed the JSV, and nobody is left to end a hang.
        try:
            if request:
                submission, changes, new_complexes = request
                complexes = new_complexes or complexes
            function = function or load()
            reply: tuple[str, object] = "loaded", None
            if request:
                job = apply_changes(Job(submission, complexes), changes)
                function(job)
                reply = "changes", changes_of(job)
        except Reject as refusal:
            reply = "later" if isinstance(refusal, RejectForNow) else "reject", str(refusal)
        except NeedsEnvironment:
            reply = "environment", ""
        except BaseException as error:
            if request:
                _print_traceback(error)
            reply = "failed", f"{type(error).__name__}: {error}"
        print(end="", flush=True)
        signal.alarm(0)
        connection.send(reply)


def _print_traceback(error: BaseException) -> None:
    """From where the site's code begins."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
