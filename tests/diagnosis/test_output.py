"""What a job's output shows, for the programs and cases that the corpus cannot run."""
# ruff: noqa: E501

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.diagnosis.output import Output, dead_step, last_failure, lines_shown, may_show_a_dead_step
from sgetools.diagnosis.signatures import SIGNATURES
from sgetools.diagnosis.site_signatures import site_signatures
from sgetools.settings.tables import SettingsError, Table

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    main()\n'
MEMORY_ERROR = f"{TRACEBACK}MemoryError\n"
# Written from the programs' documented messages, not captured.
SAMPLES = [
    (f"{TRACEBACK}torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", 1, "gpu_memory"),
    (f"{TRACEBACK}RuntimeError: CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported", 1, "gpu_memory"),
    (f"{TRACEBACK}cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000,000,000 bytes", 1, "gpu_memory"),
    (f"{TRACEBACK}RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 4000000000 bytes. Error code 12 (Cannot allocate memory)", 1, "allocation_failed"),
    ("forrtl: severe (41): insufficient virtual memory\nImage  PC  Routine", 41, "allocation_failed"),
    ("memory allocation of 1073741824 bytes failed\nAborted (core dumped)", 134, "allocation_failed"),
    ("fatal error: runtime: out of memory\n\nruntime stack:", 2, "allocation_failed"),
    (f"{TRACEBACK}OSError: [Errno 12] Cannot allocate memory", 1, "allocation_failed"),
    (f"{TRACEBACK}OSError: [Errno 122] Disk quota exceeded", 1, "disk_full"),
    ("cp: error writing 'a': Disk quota exceeded", 1, "disk_full"),
    (f"{TRACEBACK}OSError: [Errno 27] File too large", 1, "file_too_large"),
    ("./a: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./a)", 1, "missing_library"),
    ("\x1b[31m" + MEMORY_ERROR.replace("\n", "\x1b[0m\r\n"), 1, "allocation_failed"),
    ("10%\r20%\r" * 9000 + MEMORY_ERROR, 1, "allocation_failed"),
    (f"{MEMORY_ERROR}\nDuring handling of the above exception, another exception occurred:\n\n{TRACEBACK}KeyError: 'x'", 1, ""),
    (f"{TRACEBACK}ValueError: this is not a MemoryError", 1, ""),
    (MEMORY_ERROR + "carrying on\n" * 100, 1, ""),
    (MEMORY_ERROR, 3, ""),
    ("job: line 1: modul: command not found\n", 1, ""),
    ("", 1, ""),
]  # fmt: skip


@pytest.mark.parametrize("errors, status, kind", SAMPLES, ids=range(len(SAMPLES)))
def test_what_a_failed_job_died_of(errors, status, kind):
    assert last_failure(Output(errors), status).kind == kind


@pytest.mark.parametrize(
    "line, size",
    [
        (
            f"{TRACEBACK}numpy._core._exceptions._ArrayMemoryError: Unable to allocate 37.3 GiB for an array",
            37.3 * 2**30,
        ),
        ("Error: cannot allocate vector of size 762.9 Mb\nExecution halted", 762.9 * 2**20),
        ("Error allocating 5242880000 bytes: Cannot allocate memory", 5242880000),
        (MEMORY_ERROR, 0),
    ],
)
def test_the_size_of_the_allocation(line, size):
    assert last_failure(Output(line), 1).size == int(size)


PIECES = [*(row.words for row in SIGNATURES), *(text[:300] for text, _, _ in SAMPLES), "\n", "\n", ": ", "\r", "\udc80"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)


@given(TEXTS, TEXTS, st.booleans(), st.integers(1, 255))
def test_a_finding_points_at_its_line_and_the_first_look_misses_nothing(errors, printed, is_csh, status):
    output = Output(errors, printed, is_csh)
    for found in (last_failure(output, status), dead_step(output)):
        text = printed if found.is_on_stdout else errors
        assert not found.kind or found.signature.words in text[found.position :].partition("\n")[0] or "\x1b" in text
    assert may_show_a_dead_step(output._replace(is_csh=True)) or not dead_step(output).kind


def test_the_lines_shown_are_those_around_it_unless_the_file_has_changed():
    text = f"one\ntwo\n{MEMORY_ERROR}sgetools: job 1\n"
    found = last_failure(Output(text), 1)
    assert lines_shown(text, found.position, "python", SIGNATURES) == ["    main()", "MemoryError"]
    assert lines_shown(f"new\n{text}", found.position, "python", SIGNATURES) == []


def test_a_sites_signature_comes_first_and_may_add_to_a_known_cause():
    rows = [
        {"cause": "disk_full", "text": "MemoryError", "exit_status": 1},
        {"cause": "x", "pattern": r"^E\d+$", "message": "m"},
    ]
    table = site_signatures(Table({"signature": rows})).table
    assert [last_failure(Output(text), 1, table).kind for text in (MEMORY_ERROR, "E12", "E12x")] == [
        "disk_full",
        "x",
        "",
    ]


@pytest.mark.parametrize(
    "row, complaint",
    [
        ({"cause": "No Licence", "text": "a", "message": "m"}, "one word"),
        ({"cause": "x", "text": "a"}, "message: missing"),
        ({"cause": "x", "message": "m"}, "every line would fit"),
        ({"cause": "x", "message": "m", "text": "pasted\xa0words"}, "text: holds a no-break space"),
        ({"cause": "x", "message": "m", "pattern": "("}, "not a regular expression"),
        ({"cause": "x", "message": "m", "txt": "a"}, "Did you mean text"),
    ],
)
def test_a_mistake_in_a_sites_signature_is_named(row, complaint):
    with pytest.raises(SettingsError, match=complaint):
        site_signatures(Table({"signature": [row]}))
