"""What is left of the engines' real logs for a user who is no manager."""

import pytest
from support import CAPTURES, ENGINES

from sgetools.views.privacy import LEFT_OUT, public_log_line


@pytest.mark.parametrize("engine", ENGINES)
def test_limits_and_deletions_stay_and_the_shepherds_words_go(engine):
    lines = [line for path in CAPTURES.glob(f"{engine}/*-messages") for line in path.read_text().splitlines()]
    shown = list(map(public_log_line, lines))
    assert "/no/such/cmd" in "".join(lines) and "/no/such/cmd" not in "".join(shown)
    assert all(line in shown for line in lines if "exceed" in line or "forced the deletion" in line)
    assert all(line.startswith(text.removesuffix(LEFT_OUT).rstrip()) for line, text in zip(lines, shown))
