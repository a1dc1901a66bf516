"""The lines by which programs say in their error output that they ran out of memory or file size."""

from __future__ import annotations

import re

FILE_TOO_LARGE = "file_too_large"
_TAIL_LINES = 80

# What each is called in a record's evidence, and how it reads. The more particular come first.
FAILURES = {
    "python": ("Python's MemoryError", r"^[\w.]*MemoryError\b(?!.*(?:CUDA|HIP|GPU))(?<!OutOfMemoryError)"),
    "c++": ("C++'s std::bad_alloc", r"std::bad_alloc|St9bad_alloc"),
    "java": (
        "Java running out of memory",
        r"java\.lang\.OutOfMemoryError|Could not (?:reserve enough space|allocate (?:metaspace|compressed class))"
        r"|insufficient memory for the Java Runtime",
    ),
    "r": ("R failing to allocate", r"cannot allocate (?:vector|memory block) of size|could not allocate memory"),
    "perl": ("Perl's Out of memory", r"^Out of memory(?:!| during| in perl)"),
    "fortran": (
        "Fortran failing to allocate",
        r"Allocation would exceed memory limit|insufficient virtual memory|Error allocating \d+ bytes"
        r"|ALLOCATE: \d+ bytes requested",
    ),
    "allocation": (
        "a failed allocation",
        r"[Cc]annot allocate (?:memory|\d+ bytes)|memory exhausted|memory allocation of \d+ bytes failed"
        r"|failed to map segment from shared object|^(?:fatal error: )?runtime: out of memory",
    ),
    FILE_TOO_LARGE: ("a write refused as too large", r"File too large|File size limit exceeded"),
}
_ANOTHER_FAILURE = r"^(?:Exception in thread .*? )?[\w.]+(?:Error|Exception)(?::|$)|^Error(?: in |:)|^terminate called"


def failure_in(output: str) -> str:
    """Return the key of FAILURES that the output ends with, unless the program then failed of something else."""
    for line in reversed(output.splitlines()[-_TAIL_LINES:]):
        line = line[:1000]
        if line.startswith("sgetools:"):
            continue
        if found := next((key for key, (_, pattern) in FAILURES.items() if re.search(pattern, line)), ""):
            return found
        if re.match(_ANOTHER_FAILURE, line):
            break
    return ""
