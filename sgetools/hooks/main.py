"""A hook's process: `main()`, with the home, the shepherd's pid and the step in `sys.argv`.

Further arguments are a site's kept hook, which is then run in place of our own work.

The verdict for Grid Engine is not this process's exit status, which a crash or a limit could set. It is a number
written to descriptor 3. Without one, the entry script knows that sgetools failed and picks the safe answer.

The work is done in a child, which SIGALRM ends when its time is up. Some waits on a dead file server outlast any
signal, and then this process leaves the child behind and lets the job go on.
"""

from __future__ import annotations

import os
import select
import sys

from sgetools.system.children import fork
from sgetools.system.processes import signal_is_pending

_VERDICT, _JOB_STDERR = 3, 5
_SIGALRM = 14


def main() -> None:
    os.dup2(_JOB_STDERR, 2)  # Held back until now, to keep the noise of a failed start from the user.
    answer, answering = os.pipe()
    worker = fork(lambda: _work(answering, *sys.argv[2:]), keep=answering)
    os.close(answering)
    while not select.select([answer], [], [], 0.25)[0]:
        if signal_is_pending(worker, _SIGALRM):
            os._exit(128 + _SIGALRM)
    os.write(_VERDICT, os.read(answer, 10))
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    os._exit(status if status >= 0 else 128 - status)


def _work(answering: int, home: str, shepherd: str, step: str, *kept: str) -> None:
    from sgetools.hooks.context import HookContext
    from sgetools.node.job_output import tell

    try:
        with HookContext(home, shepherd) as context:
            if kept:
                from sgetools.hooks.kept import run_kept

                verdict = run_kept(context, step, shepherd, kept)
            elif step == "prolog":
                from sgetools.hooks.prolog import run_prolog

                verdict = run_prolog(context)
            elif step == "task":
                from sgetools.hooks.task import run_task

                verdict = run_task(context)
            else:
                from sgetools.hooks.epilog import run_epilog

                verdict = run_epilog(context)
            os.write(answering, b"%d" % verdict)
    except Exception as error:
        tell(f"{step}: {error or type(error).__name__}")
