"""The `failed` codes of the shepherd and of accounting."""

from __future__ import annotations

SHEPHERD_LOST = 19
UNKNOWN_TO_EXECD = 21
MIGRATING = 24
REQUEUED = 25
SENT_BACK = (MIGRATING, REQUEUED)
APPLICATION_ERROR = 30
AFTER_JOB = 100

EXIT_TO_REQUEUE, EXIT_TO_ERROR = 99, 100
"""The exit status by which a job asks to be run again."""

# The steps at which a job fails without ever having run.
START_FAILURES = {
    1: "the host could not set it up",
    2: "its shepherd could not be started",
    3: "its configuration could not be written",
    4: "its shepherd could not write its pid",
    5: "its shepherd could not read its configuration",
    6: "its processor set could not be made",
    7: "the prolog could not be started",
    8: "the prolog failed",
    9: "the parallel environment could not be started",
    10: "the parallel environment's start script failed",
    11: "its command could not be started",
    26: "its input or output file could not be opened",
    27: "its command or shell could not be run",
    28: "its working directory could not be entered",
    29: "AFS could not be set up",
    36: "a configured remote-login daemon is missing",
    38: "its supplementary group could not be added",
}
# How qmaster's log names those steps.
LOGGED_STEPS = {
    "assumedly before job": 1,
    "on executing shepherd": 2,
    "before writing config": 3,
    "before writing pid": 4,
    "on reading config file": 5,
    "setting processor set": 6,
    "before prolog": 7,
    "in prolog": 8,
    "before pestart": 9,
    "in pestart": 10,
    "before job": 11,
    "opening input/output file": 26,
    "searching requested shell": 27,
    "changing into working directory": 28,
    "checking configured daemons": 36,
    "adding supplementary group": 38,
}
CAUSED_BY_THE_JOB = (11, 26, 27, 28)
REQUEUEING = frozenset((*START_FAILURES, 12, 13, 14, 15, 17, SHEPHERD_LOST, *SENT_BACK, APPLICATION_ERROR))
# These hold the job in error state, and its submission time stays as it is.
HELD_IN_ERROR = frozenset((26, 27, 28, 29, APPLICATION_ERROR, 38))

DIED_OF_SIGNAL = frozenset((17, AFTER_JOB))
# The engine says that it killed the job at one of these limits. The codes above 37 are Univa's.
KILLED_AT = {37: ("h_rt", "h_cpu", "h_vmem"), 44: ("h_rt",), 45: ("h_cpu",), 46: ("h_vmem",), 47: ("h_rss",)}
CGROUP_OUT_OF_MEMORY = 52

# The shepherd could not open the output or enter the directory: for the job, or afterwards for an epilog.
PATH_FAILURES = (26, 28)


def is_about_a_path(error: str) -> bool:
    """Return whether a job's error message is that of one of PATH_FAILURES."""
    return any(f"can't {verb}" in error for verb in ("chdir", "open", "stat"))
