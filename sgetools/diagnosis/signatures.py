"""The table of signatures: the lines by which programs and shells say what they died of. output.py applies it.

To add one, add its row here and a real sample to tests/diagnosis/test_output.py. A site adds its own in sgetools.toml.
"""
# ruff: noqa: E501 (one row a line)

from __future__ import annotations

from typing import NamedTuple

# Findings that are no cause by themselves. A rule weighs each against the job's limits or its script.
FILE_TOO_LARGE, STACK_OVERFLOW, SHELL_SYNTAX, DEATH = "file_too_large", "stack_overflow", "shell_syntax", "death"
JVM_START, LIBRARY_MAP, OPEN_MPI, MPICH = "jvm_start", "library_map", "open_mpi", "mpich"
SITES = "site_"
"""Begins the name of a signature from sgetools.toml."""

ERRORS, BOTH, BOTH_UNDER_CSH = "errors", "both", "both under csh"
ALWAYS = "^"
_TRACEBACK = r"Traceback \(most recent call last\):|(?m:^  File \".*\", line \d+)|(?m:^ +[~^]+$)"
_R_STOPS = "Execution halted"
_JVM_STOPS = "Error occurred during initialization of VM"
_SIZE = r"(?P<size>\d[\d.]{0,19}) ?(?P<unit>[kKMGTP]?)"
_JVM_LACKS = (
    rf"VM\n(?:Could not (?:reserve enough space(?: for {_SIZE}B object heap)?|allocate|create \w+Thread)"
    r"|Cannot create .*thread|(?:Unable|Failed) to (?:allocate|reserve)|java\.lang\.OutOfMemoryError)"
)
_WHERE = r"^\S+: (?:line )?\d+: "
# Perl exits with errno, and a status above 128 is a shell's word for a signal.
_USUAL = frozenset((1, 2, 12, 27, 28, 122, *range(129, 256)))


class Signature(NamedTuple):
    name: str
    finding: str
    """A key of CAUSES, or one of the findings above."""
    what: str
    """What the evidence calls it."""
    words: str
    """Text that the line holds. Looking for that first spares nearly every line the patterns."""
    pattern: str = ""
    """What the line must match too."""
    context: str = ""
    """What the lines around it must match. In either, the groups `size`, `unit` and `signal` are read."""
    fatal: str = ""
    """What they match if the program certainly died. Only then does a job that completed get a warning."""
    statuses: frozenset[int] | None = _USUAL
    """The job's exit statuses that fit, unless a wrapper chose the status. None for any."""
    stream: str = ERRORS
    outweighs_later_errors: bool = False
    wording: str = ""
    """In place of its cause's."""


def _rows(finding: str, *rows: Signature) -> tuple[Signature, ...]:
    return tuple(row._replace(finding=finding) for row in rows)


def _row(name: str, what: str, words: str, pattern: str = "") -> Signature:
    return Signature(name, "", what, words, pattern)


def _fatal(name: str, what: str, words: str, pattern: str = "", when: str = ALWAYS) -> Signature:
    return Signature(name, "", what, words, pattern, fatal=when)


def _shell(name: str, what: str, words: str, pattern: str, *statuses: int) -> Signature:
    return Signature(name, "", what, words, pattern, statuses=frozenset(statuses))


def _death(words: str, signal: int) -> Signature:
    """Return the row for a shell's report of a child's death. bash and ksh say where, and dash and csh do not."""
    pattern = rf"{_WHERE} *\d+:? {words}|^{words} ?(?:\(core ?dumped\))?$"
    statuses = frozenset((1, signal, 128 + signal))
    name, what = f"signal_{signal}", "a shell's report of that"
    return Signature(name, DEATH, what, words, pattern, fatal=ALWAYS, statuses=statuses, stream=BOTH_UNDER_CSH)


SIGNAL_WORDS = {
    "Illegal instruction": 4, "Aborted": 6, "Abort": 6, "Bus error": 7, "Floating point exception": 8,
    "Floating exception": 8, "Killed": 9, "Segmentation fault": 11, "Memory fault": 11, "CPU time limit exceeded": 24,
    "Cputime limit exceeded": 24, "Exceeded CPU time limit": 24, "File size limit exceeded": 25,
    "Filesize limit exceeded": 25, "Exceeded file size limit": 25,
}  # fmt: skip

# The first row that fits a line decides it, so the more particular come first.
SIGNATURES = (
    *_rows(
        "gpu_memory",
        _fatal("torch", "PyTorch's out of memory", " out of memory", r"(?:CUDA|HIP)(?: error:)? out of", _TRACEBACK),
        _fatal("cupy", "CuPy's OutOfMemoryError", "cupy.cuda.memory.OutOfMemoryError", when=_TRACEBACK),
        _fatal("tensorflow", "TensorFlow's OOM", "OOM when allocating", r"GPU", _TRACEBACK),
        _row("cuda_runtime", "CUDA's allocation error", "cudaErrorMemoryAllocation"),
        _row("cuda_driver", "CUDA's allocation error", "CUDA_ERROR_OUT_OF_MEMORY"),
        _row("cublas", "cuBLAS's allocation error", "CUBLAS_STATUS_ALLOC_FAILED"),
    ),
    *_rows(
        "java_heap",
        _fatal(
            "java_heap", "Java's OutOfMemoryError", "java.lang.OutOfMemoryError: ",
            r": (?:Java heap space|GC overhead limit exceeded)", 'Exception in thread "main"',
        ),
    ),
    *_rows(
        "allocation_failed",
        _fatal(JVM_START, "the JVM's failure to start", _JVM_STOPS)._replace(context=_JVM_LACKS, stream=BOTH),
        _fatal("jvm_native", "the JVM's report of too little memory", "# There is insufficient memory for the Java")
        ._replace(stream=BOTH),
        _fatal(
            "python", "Python's MemoryError", "MemoryError",
            rf"^(?:numpy\S+)?MemoryError(?:$|: (?:Unable to allocate {_SIZE})?)",
        )._replace(context=_TRACEBACK),
        _fatal("snakemake", "a MemoryError in a Snakemake rule", "MemoryError in ", r"^MemoryError in (?:line|file) "),
        _fatal("torch_cpu", "PyTorch failing to allocate", "DefaultCPUAllocator", rf"allocate {_SIZE}", _TRACEBACK),
        _fatal("c++", "C++'s std::bad_alloc", "bad_alloc", r"(?:instance of '|^Error.*: )(?:std::|St9)bad_", "terminate"),
        _fatal("r", "R failing to allocate", "cannot allocate ", rf"(?:vector|memory block) of size {_SIZE}", _R_STOPS),
        _fatal("r_calloc", "R failing to allocate", "could not allocate memory", when=_R_STOPS),
        _fatal("perl", "Perl's Out of memory", "Out of memory", r"^Out of memory(?:!| during| in perl)"),
        _fatal("gfortran", "Fortran failing to allocate", "Error allocating ", rf"allocating {_SIZE}bytes"),
        _fatal("old_gfortran", "Fortran failing to allocate", "Allocation would exceed memory limit"),
        _fatal("ifort", "Fortran failing to allocate", "insufficient virtual memory")._replace(statuses=None),
        _fatal("nvfortran", "Fortran failing to allocate", "ALLOCATE: ", rf"ALLOCATE: {_SIZE}bytes requested")
        ._replace(statuses=None),
        _fatal("gcc", "the compiler's out of memory", "out of memory allocating ", rf"allocating {_SIZE}bytes"),
        _fatal("rust", "a failed allocation", "memory allocation of ", rf"allocation of {_SIZE}bytes failed"),
        _fatal("go", "a failed allocation", "runtime: out of memory", r"^(?:fatal error: )?runtime: "),
        _fatal("bash", "a failed allocation", "alloc: cannot allocate ", rf"cannot allocate {_SIZE}bytes"),
        _fatal("gnu", "a failed allocation", "memory exhausted", r"^\S+: memory exhausted|^virtual memory exhausted"),
        _fatal(LIBRARY_MAP, "a failure to map a library", ": failed to map segment from shared object", "", "error while")
        ._replace(statuses=_USUAL | {127}),
        _fatal("enomem", "a failed allocation", "annot allocate memory", r"[:\]] [Cc]annot allocate memory(?! in static)", _TRACEBACK)
        ._replace(statuses=_USUAL | {126, 127}),
    ),
    *_rows(
        "threads",
        _fatal("openblas", "OpenBLAS failing to start a thread", "OpenBLAS blas_thread_init: pthread_create")
        ._replace(statuses=None, outweighs_later_errors=True),
        _fatal("openblas_buffer", "OpenBLAS failing to get a thread's buffer", "OpenBLAS", r"Memory allocation still|Program is Terminated"),
        _fatal("libgomp", "OpenMP failing to start a thread", "libgomp: Thread creation failed"),
        _fatal("libomp", "OpenMP failing to start a thread", "OMP: System error #11")._replace(outweighs_later_errors=True),
        _fatal("python_thread", "Python failing to start a thread", "RuntimeError: can't start new thread"),
        _fatal("java_thread", "Java failing to start a thread", "OutOfMemoryError: unable to create ", "", 'thread "main"'),
        _fatal("c++_thread", "C++ failing to start a thread", "instance of 'std::system_error'")
        ._replace(context=r"what\(\): +Resource temporarily unavailable"),
        _row("pthread", "a failure to start a thread", "pthread_create", r"(?i)Resource temporarily unavailable|fail"),
    ),
    *_rows(
        "disk_full",
        _fatal("enospc", "a write refused for lack of space", "No space left on device", r"[:\](] ?No space", _TRACEBACK),
        _fatal("edquot", "a write refused by a quota", "uota exceeded", r"[:\](] ?(?:Disk q|Q)uota exceeded", _TRACEBACK),
        _fatal("tar", "a write that tar could not finish", ": Wrote only ", r"^tar: "),
    ),
    *_rows(FILE_TOO_LARGE, _fatal("efbig", "a write refused as too large", "File too large", r"[:\]] File", _TRACEBACK)),
    *_rows(
        STACK_OVERFLOW,
        _fatal("ifort_stack", "Fortran's report of a stack overflow", "possible program stack overflow"),
        _fatal("r_stack", "R's report of a full stack", "C stack usage", r"too close to the limit", _R_STOPS),
    ),
    *_rows(
        "missing_library",
        _row("ld.so", "the loader's complaint", ": cannot open shared object file")._replace(statuses=_USUAL | {127}),
        _row("old_library", "the loader's complaint", "' not found (required by ", r"version `"),
    ),
    *_rows(
        "missing_module",
        _row("python_module", "Python's ModuleNotFoundError", "No module named", r"^(?:\w+Error|/\S+): No module"),
        _row("r_package", "R's complaint", "there is no package called")._replace(context=_R_STOPS),
        _row("perl_module", "Perl's complaint", "Can't locate ", r"\.pm in @INC"),
    ),
    *_rows(
        SHELL_SYNTAX,
        _fatal(
            "csh_word", "csh's complaint of another language's words", ": Command not found.",
            r"^(?:\w+=.*|export|for|do|done|fi|elif|esac|function|local|declare|ulimit|trap|\[\[|import|from|def): C",
        )._replace(outweighs_later_errors=True),
        _row(
            "csh_syntax", "csh's complaint of its syntax", ".",
            r"^(?:\w+: )?(?:Illegal variable name|Badly placed \(\)'?s|Ambiguous output redirect|Expression Syntax"
            r"|Missing name for redirect|Variable name must .*|Too many [()]'s|Bad : modifier .*|Unmatched .*"
            r"|Invalid null command|Missing '?[]}]'?|Variable syntax|Badly formed number|Syntax Error|Empty if)\.$",
        ),
        _row(
            "sh_syntax", "the shell's complaint of its syntax", ": ",
            rf"{_WHERE}(?:[Ss]yntax error|Bad substitution|set: Illegal option|set: .*invalid option"
            r"|(?:\[\[|source|declare|function|setenv|foreach|import|use): (?:command )?not found)",
        )._replace(statuses=frozenset((1, 2, 127))),
    ),
    *_rows(
        "no_interpreter",
        _shell("env", "env's complaint", "env: ", r"^/\S*env: .*: No such file or directory$", 127),
        _shell("bad_interpreter", "the shell's complaint", ": bad interpreter", "", 126, 127),
        _shell("required_file", "the shell's complaint", ": cannot execute: required file not found", "", 127),
    ),
    *_rows(
        "command_not_found",
        _shell("not_found", "the shell's complaint", "not found", r": (?:command )?not found(?:$|: | \[)", 127),
        _shell("no_such_command", "the shell's complaint", "o such file or directory", r"^\S+: ?(?:line )?\d+: ", 127),
        _shell("csh_not_found", "csh's complaint", ": Command not found.", r"^\S*: Command not found\.$", 1),
    ),
    *_rows(
        "not_executable",
        _shell("denied", "the shell's complaint", "ermission denied", r"^\S+: ?(?:line )?\d+: ", 126),
        _shell("not_a_program", "the shell's complaint", "Exec format error", "", 126),
        _shell("csh_denied", "csh's complaint", ": Permission denied.", r"^\S+: Permission denied\.$", 1),
    ),
    *_rows(
        DEATH,
        _fatal(OPEN_MPI, "mpirun's report of that", "noticed that process rank", r"exited on signal (?P<signal>\d+)"),
        _fatal(MPICH, "mpiexec's report of that", "TERMINATED WITH THE EXIT STRING", r"\(signal (?P<signal>\d+)\)")
        ._replace(statuses=None, stream=BOTH),
        _fatal("subprocess", "Python's report of that", "died with <Signals.", r"SIG\w+: (?P<signal>\d+)>"),
        _row("exit_code", "a wrapper's report of that", "returned non-zero exit status 1", r"status (?P<signal>1[345]\d)\b"),
        _fatal("make", "make's report of that", "*** [", r"^g?make.*\] (?P<signal>[A-Z][a-zA-Z ]+?)(?: \(core dumped\))?$"),
        _fatal("compiler", "the compiler's report of that", " signal terminated program", r"error: (?P<signal>[\w ]+) signal"),
    ),
    *(_death(words, number) for words, number in SIGNAL_WORDS.items()),
)  # fmt: skip

# What a wrapper or workflow manager prints when its child has failed. The child's own words come before it.
WRAPPERS = (
    r"CalledProcessError|^Error in (?:rule|group) |^Exiting because a job execution failed|^(?:Rule|Workflow)E\w+:"
    r"|SpawnedJobError|^g?make.*: \*\*\* |^xargs: |^parallel: |Error executing process|^Primary job +terminated"
    r"|^(?:mpirun|mpiexec|prterun) (?:noticed|detected)|BAD TERMINATION|^MPI_ABORT was|BrokenProcessPool"
)
# What a program, or one beside it, adds to the line that says why it died.
SEQUELS = (
    r"^Error termination|^Error: (?:Could not create the Java|A fatal exception)|^Original error was|^Execution halted"
    r"|^BEGIN failed|^Compilation failed|^tar: (?:Error is not|Exiting with)|^collect2: |^compilation terminated"
    r"|^\S*env: use -|Connection reset by peer|^Program received signal|^Backtrace for|^CUDA kernel errors|^sgetools: "
)
# A failure that no signature knows. Whatever was printed before it is not why the job ended.
OTHER_FAILURES = (
    r"^(?:Exception in thread .*? )?[\w.]+(?:Error|Exception|Interrupt)(?::|$)|^terminate called|^Error(?: in |:)"
    r"|(?i:^(?:\S+: )*(?:fatal(?: error)?|error)\b)|^\S+: .*(?:No such file|Permission denied|[Cc]annot |[Ii]nvalid )"
)
CHAINED = "The above exception was the direct cause of"
CRASH_HANDLERS = r"Program received signal|forrtl: severe|caught segfault|Fatal Python error|A fatal error has been"
