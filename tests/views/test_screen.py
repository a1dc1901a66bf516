"""Output as a terminal shows it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.system.text import printable
from sgetools.views.job.screen import COLOURS, on_a_screen

CASES = {
    "a bar": ("10%\r20%\r100%\ndone\n", ["100%", "done"]),
    "a shorter line over a longer": ("loading\rok\r", ["okading"]),
    "the same, erased": ("loading\r\x1b[Kok\x1b[0K", ["ok"]),
    "Windows line ends": ("a\r\n\r\nb\r\n", ["a", "", "b"]),
    "tqdm's nested bars": ("outer 0\ninner 0\x1b[A\router 1\ninner 9\x1b[A\router 2\n", ["outer 2", "inner 9"]),
    "a spinner": ("wait |\b/\b-\bdone", ["wait done"]),
    "tabs": ("ab\tc", ["ab      c"]),
    "a title, a link and a hidden cursor": ("\x1b]0;t\x07\x1b[?25l\x1b]8;;http://x\x1b\\a\x1b]8;;\x1b\\\x1b(B", ["a"]),
    "clear hides nothing": ("error\n\x1b[H\x1b[2Jnext", ["error", "next"]),
}


@pytest.mark.parametrize(("text", "lines"), CASES.values(), ids=CASES)
def test_what_is_left_on_the_screen(text, lines):
    assert ["".join(text for _, text in line) for line in on_a_screen(text, 9)] == lines


def test_colours():
    text = "\x1b[1;31ma\x1b[22mb\x1b[92;41mc\x1b[38;2;1;31;0md\x1b[38;5;4;48;5;1me\x1b[mf"
    assert on_a_screen(text, 1) == [
        [("red bold", "a"), ("red", "b"), ("green", "c"), ("", "d"), ("blue", "e"), ("", "f")]
    ]


@given(st.lists(st.text(max_size=3) | st.sampled_from([*"\r\n\b\t\x1b[;mKAGC]", "\x1b[", "9999", "38"])))
def test_any_output_gives_harmless_text_in_known_styles(pieces):
    lines = on_a_screen("".join(pieces), 5)
    assert len(lines) <= 5
    assert all(
        text == printable(text) and set(style.split()) <= {*COLOURS, "bold"} for line in lines for style, text in line
    )
