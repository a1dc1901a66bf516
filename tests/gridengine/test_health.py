from hypothesis import given
from hypothesis import strategies as st

from sgetools.admin import sensor_settings
from sgetools.gridengine.health import Health, health_in_alarm, parse_health
from sgetools.gridengine.inventory import resource_values
from sgetools.system.text import printable


@given(st.sampled_from(["out", "sick", "warn"]), st.text())
def test_any_words_come_back_as_text(state, words):
    line = f"{state} since 1970-01-02T00:00:00Z: x{words}x"
    assert parse_health(line) == Health(state, 86400, printable(f"x{words}x"))


@given(st.text())
def test_any_line_is_a_state(line):
    assert parse_health(line).state in ("ok", "out", "sick", "warn")


def test_our_alarm_is_found_among_others():
    other = "alarm hl:np_load_avg=2.0 load-threshold=1.75"
    ours = "alarm hl:sgetools_health=out since 1970-01-01T00:01:00Z: a=b load-threshold=out*"
    assert health_in_alarm(f"{other} {ours} {other}") == ("out", 60, "a=b") and health_in_alarm(other).state == "ok"


def test_a_checks_words_are_no_load_values():
    loads = "mem_free=5G,sgetools_health=out since 1: mem_free=0 (low; very,swap_free=1G"
    assert resource_values(loads) == {"mem_free": "5G", "sgetools_health": "out", "swap_free": "1G"}


entries = st.lists(st.sampled_from(["np_load_avg=1.75", "mem_free=1G", "a=b"]), unique=True).map(",".join)


@given(entries, st.dictionaries(st.sampled_from(["n1", "@big"]), entries))
def test_our_threshold_goes_into_every_override_and_out_again(default, overrides):
    value = ",".join([default or "NONE", *(f"[{host}={own or 'NONE'}]" for host, own in overrides.items())])
    installed = sensor_settings.with_our_entry("load_thresholds", value)
    assert installed.count("sgetools_health=out*") == len(overrides) + 1 and "NONE" not in installed
    assert sensor_settings.with_our_entry("load_thresholds", installed) == installed
    assert sensor_settings.without_our_entry(installed) == value
