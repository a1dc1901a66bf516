"""The JSV protocol, fed bytes with no pipes."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CAPTURES, ENGINES

from sgetools.jsv import Job
from sgetools.jsv.job import acceptance
from sgetools.jsv.protocol import (
    MAX_JOB_BYTES,
    REJECT,
    Answer,
    Command,
    Conversation,
    State,
    Submission,
    Unsendable,
    encode_answer,
)

LINES = [
    b"START",
    b"BEGIN",
    b"QUIT",
    b"PARAM N x",
    b"PARAM l_hard a=1",
    b"ENV ADD A %s",
    b"PARAM",
    b"PARAM o 100%",
    b"",
]
chunks = st.lists(st.binary(max_size=30) | st.sampled_from(LINES).map(lambda line: line + b"\n"), max_size=40)
texts = st.text() | st.text("% \n\r\0\\a\udcff\ud800\u2028") | st.integers(0, 12000).map(lambda length: "é" * length)
names = st.sampled_from(["A", "N", "l_hard", "__JSV_TEST_RESULT", ""]) | st.text(max_size=5)


def assert_harmless(output):
    assert output.endswith(b"\n")
    for line in output[:-1].split(b"\n"):
        assert len(line) < 9000 and b"\0" not in line
        assert re.fullmatch(
            rb"STARTED|SEND ENV|ENV DEL \w+|ENV ADD \w+ .*\S.*|PARAM \w+( .+)?|LOG \w+ .+|RESULT .+", line
        )
        assert not (line.startswith((b"RESULT", b"LOG")) and b"%" in line)


def converse(pieces, answer_to, wants_environment=True):
    conversation, output, submissions = Conversation(), b"", []
    for piece in pieces:
        conversation.receive(piece)
        event = conversation.next_event()
        if event is Command.START:
            output += conversation.greet(wants_environment=wants_environment)
        elif isinstance(event, Submission):
            submissions.append(event)
            try:
                output += conversation.answer(answer_to(event))
            except Unsendable as error:
                output += conversation.answer(Answer(REJECT, str(error)))
            conversation.answer_was_read()
    return output, submissions


@given(chunks, chunks, st.booleans())
def test_any_bytes_in_any_chunks_get_whole_harmless_lines(before, within, reject):
    def echo(job):
        variables = job.environment or {}
        return Answer(REJECT, repr(job)) if reject else Answer(parameters=job.parameters, environment=variables)

    output, submissions = converse([*before, b"\nSTART\n", *within, b"\nPARAM N x\nBEGIN\n"], echo)
    assert_harmless(output)
    assert output.count(b"\nRESULT STATE") == len(submissions) <= output.count(b"STARTED\n")


@given(
    st.sampled_from(["ACCEPT", "REJECT", "REJECT_WAIT"]), texts, st.dictionaries(names, st.none() | texts, max_size=3)
)
def test_any_answer_is_harmless_or_not_sent(state, message, changes):
    with contextlib.suppress(Unsendable):
        assert_harmless(encode_answer(Answer(state, message, changes, changes, (("nonsense", message),))))


@pytest.mark.parametrize("engine", ENGINES)
@given(size=st.integers(1, 500))
def test_the_captured_jobs_read_the_same_in_any_chunks(engine, size):
    jobs = (CAPTURES / engine / "jsv-input.txt").read_bytes().split(b"START\n")[1:]
    pieces = [part for job in jobs for part in (b"START\n", *(job[at : at + size] for at in range(0, len(job), size)))]
    output, submissions = converse(pieces, lambda submission: acceptance(Job(submission)))
    assert output == b"SEND ENV\nSTARTED\nRESULT STATE ACCEPT\n" * 24
    first, second = map(Job, submissions[:2])
    assert (first.hard["scratch"], first.pe, first.env["LATIN"]) == ("88G", ("smp", 2, 4), "caf\udce9")
    assert second.arguments == ("-c", "echo one\necho two")


def test_what_follows_a_forged_begin_is_no_job_of_its_own():
    conversation = Conversation()
    conversation.greet(wants_environment=False)
    conversation.receive(b"PARAM CMDARG0 a\nPARAM N forged\nBEGIN\n")
    assert conversation.next_event().parameters["N"] == "forged"
    conversation.answer(Answer())
    conversation.receive(b"START\nPARAM N real\nBEGIN\n")
    conversation.answer_was_read()
    assert conversation.state is State.IDLE and conversation.next_event() is None


def test_a_job_past_the_limit_is_refused_and_not_kept():
    _, (job,) = converse([b"START\n", *[b"x" * (1 << 20)] * (MAX_JOB_BYTES >> 19), b"\nBEGIN\n"], lambda _: Answer())
    assert "limit of 16 MiB" in job.defect
