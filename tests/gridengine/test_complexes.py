"""The table that `qconf -sc` prints."""

from hypothesis import given
from hypothesis import strategies as st

from sgetools.errors import SgetoolsError
from sgetools.gridengine.complexes import parse_complexes


def test_wider_tables_are_read_by_their_header():
    text = "#name shortcut type relop requestable consumable aapre default urgency\n#---\nlic l INT <= YES JOB NO 2 0\n"
    entry = parse_complexes(text).get("l")
    assert (entry.name, entry.consumable, entry.default) == ("lic", "JOB", "2")


@given(st.text("#ab YES\n\t"))
def test_any_table_is_read_or_refused(text):
    try:
        assert list(parse_complexes(text))
    except SgetoolsError as error:
        assert "qconf -sc" in str(error) or "empty" in str(error)
