"""The table of causes: the finer word under a reason, and what to do about it."""

from __future__ import annotations

from typing import NamedTuple

ALLOCATION_FAILED, THREADS, LINE_ENDINGS, WRONG_SHELL = "allocation_failed", "threads", "line_endings", "wrong_shell"
NO_INTERPRETER, COMMAND_NOT_FOUND, NOT_EXECUTABLE = "no_interpreter", "command_not_found", "not_executable"
DISK_FULL, ILLEGAL_INSTRUCTION = "disk_full", "illegal_instruction"

THREAD_HINT = (
    "NumPy, R and OpenMP programs start a thread for each of the host's cores, and each takes memory, unless the "
    "script sets the count: export OMP_NUM_THREADS=$NSLOTS."
)


class Cause(NamedTuple):
    name: str
    wording: str
    """A clause, to follow `because`."""
    remedy: str
    """With the placeholders of advice.py. Where the job reached a limit, the advice on that takes its place."""
    can_be_cleared: bool = False
    """Whether a job that this holds in error state can still run. Its script and options are as they were spooled."""
    is_retryable: bool = False


_ROWS = (
    Cause(
        ALLOCATION_FAILED,
        "it could not get the memory that it asked for",
        "No limit of Grid Engine's was in the way. Request the memory that it needs, or have it use less.",
    ),
    Cause(THREADS, "it could not start a thread or process", f"Have it start fewer. {THREAD_HINT}"),
    Cause(
        "java_heap",
        "Java's heap was full",
        "Raise the heap with java's -Xmx option. More h_vmem alone will not help, but keep it 3G above the heap.",
    ),
    Cause(
        "gpu_memory",
        "its GPU ran out of memory",
        "Use a smaller batch or model, or a GPU with more memory. More h_vmem will not help.",
    ),
    Cause(
        DISK_FULL,
        "a disk or its quota was full",
        "Make room or write elsewhere. df -h and quota -s show what is left.",
        can_be_cleared=True,
    ),
    Cause(
        COMMAND_NOT_FOUND,
        "a command was not found",
        "Check its spelling. A job does not get your login's PATH: load the module in the script, or give a full path.",
    ),
    Cause(
        NOT_EXECUTABLE, "a command was not executable", "Allow it with chmod +x, or start it through its interpreter."
    ),
    Cause(
        "missing_library",
        "a shared library was missing or too old",
        "Load its module or set LD_LIBRARY_PATH in the script itself, because qsub -V may not pass that on.",
    ),
    Cause(
        "missing_module",
        "a package of Python, R or Perl was missing",
        "Activate its environment in the script, or install it where the execution hosts can see it.",
    ),
    Cause(
        ILLEGAL_INSTRUCTION,
        "a program used an instruction that the host's CPU lacks",
        "Build it without -march=native or -xHost, or ask for a host like the one that it was built on.",
    ),
    Cause(LINE_ENDINGS, "its script has Windows line ends", "Convert the script: sed -i 's/\\r$//' SCRIPT."),
    Cause(
        NO_INTERPRETER,
        "the interpreter that was to run it does not exist on the host",
        "Correct the script's #! line, or qsub's -S.",
    ),
    Cause(
        WRONG_SHELL,
        "it was run by a shell that it is not written for",
        "This queue ignores a script's #! line and uses its own shell, unless you name one: add -S {subject} to qsub.",
    ),
    Cause(
        "no_output_directory",
        "the directory for its output does not exist",
        "Grid Engine does not make it. Run mkdir -p {subject}",
        can_be_cleared=True,
    ),
    Cause(
        "output_not_writable",
        "it may not write its output file",
        "Get the right to write {subject}",
        can_be_cleared=True,
    ),
    Cause(
        "no_working_directory",
        "its working directory is missing or closed on the host",
        "Make {subject}, on a file system that the execution hosts share.",
        can_be_cleared=True,
    ),
    Cause("no_input_file", "its input file cannot be read", "Provide {subject}", can_be_cleared=True),
)

CAUSES = {cause.name: cause for cause in _ROWS}
