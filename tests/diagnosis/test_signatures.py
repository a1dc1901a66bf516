"""What the end of a job's error output shows."""
# ruff: noqa: E501

import pytest

from sgetools.diagnosis.signatures import failure_in


@pytest.mark.parametrize(
    "output, failure",
    [
        ("Traceback (most recent call last):\n  File 'a', line 1\nMemoryError", "python"),
        ("numpy.core._exceptions._ArrayMemoryError: Unable to allocate 7.45 GiB for an array", "python"),
        ("terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\nAborted", "c++"),
        ('Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n' + "\tat A.b(A.java:3)\n" * 40, "java"),
        ("Error occurred during initialization of VM\nCould not reserve enough space for object heap", "java"),
        ("Error: cannot allocate vector of size 7.5 Gb\nExecution halted", "r"),
        ("Out of memory!", "perl"),
        ("Operating system error: Cannot allocate memory\nAllocation would exceed memory limit\n\nError termination", "fortran"),
        ("forrtl: severe (41): insufficient virtual memory\nImage  PC  Routine", "fortran"),
        ("OSError: [Errno 12] Cannot allocate memory", "allocation"),
        ("OSError: [Errno 27] File too large", "file_too_large"),
        ("MemoryError\n\nDuring handling, another exception occurred:\n\nKeyError: 'x'", ""),
        ("ValueError: this is not a MemoryError", ""),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", ""),
        ("MemoryError\n" + "carrying on\n" * 100, ""),
        ("", ""),
    ],
)  # fmt: skip
def test_error_output(output, failure):
    assert failure_in(output) == failure
