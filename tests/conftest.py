import os

import pytest
from hypothesis import HealthCheck, settings

from sgetools.sandbox import SandboxError
from sgetools.sandbox.binaries import find_binaries

settings.register_profile(
    "quick", derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))


@pytest.fixture(scope="session")
def engine():
    """Skips where Grid Engine cannot be had, except in CI."""
    try:
        find_binaries(None)
    except SandboxError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
