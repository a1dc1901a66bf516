import pytest
from soak import soak
from support import Site


def test_a_short_bad_week(engine):
    counts = soak(tasks=120, seed=1)
    assert len(counts) == 8 and counts == dict.fromkeys(counts, 0)


@pytest.mark.skipif(not Site.can_hang, reason="needs root and /dev/fuse")
def test_a_store_that_hangs_holds_no_job_and_loses_no_record(engine):
    with Site() as site:
        site.install()
        with site.hung(site.home / "records"):
            job = site.finish(site.submit("echo $SGE_GRANTED_lic; kill -9 $$"))
            assert site.output(job) == "1\n" and "SIGKILL" in site.errors(job) and not site.records(job)
        site.finish(site.submit("true"))
        assert site.records(job)[0]["signal"] == "SIGKILL" and not site.queues_in_error()
