"""sgetools.toml with a mistake in it."""

import pytest

from sgetools.home.places import Home
from sgetools.settings.loading import load_settings


@pytest.mark.parametrize(
    "line, unserved", [("", "scratch"), ('resource = "tmp_disk"', "tmp_disk"), ("every_job = true", "slots")]
)
def test_a_broken_scratch_section_holds_back_the_jobs_that_it_is_for(tmp_path, line, unserved):
    (tmp_path / "sgetools.toml").write_text(f'[scratch]\nrooot = "/scratch"\n{line}\n[advice]\nresource = "other"')
    assert load_settings(Home(str(tmp_path))).unserved == {unserved}
