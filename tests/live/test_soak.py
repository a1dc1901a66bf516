import pytest
from soak import soak
from support import Site, wait_until

from sgetools.sandbox.tour import start_watcher


def test_a_short_bad_week(engine):
    counts = soak(tasks=144, seed=1)
    assert len(counts) == 10 and counts == dict.fromkeys(counts, 0)


@pytest.mark.skipif(not Site.can_hang, reason="needs root and /dev/fuse")
def test_a_store_that_hangs_holds_no_job_and_loses_no_record(engine):
    with Site() as site:
        site.install()
        with site.hung(site.home / "records"):
            job = site.finish(site.submit("echo $SGE_GRANTED_lic; kill -9 $$"))
            assert site.output(job) == "1\n" and "SIGKILL" in site.errors(job) and not site.records(job)
        site.finish(site.submit("true"))
        assert site.records(job)[0]["signal"] == "SIGKILL" and not site.queues_in_error()


@pytest.mark.skipif(not Site.can_hang, reason="needs root and /dev/fuse")
def test_a_home_that_hangs_with_its_store_holds_neither_local_hooks_nor_the_watcher(engine):
    with Site() as site:
        site.install("--scripts-dir", site.directory / "local-disk")
        site.configure_queue(h_rt=7)
        with site.settings("[hooks]\ntimeout = 2"):
            start_watcher(site, "node1")
            site.finish(site.submit("true"))
            crashing, slow = site.submit("kill -SEGV $$", "-h"), site.submit("sleep 100", "-h")
            with site.hung(site.home):
                site.run(["qrls", str(crashing), str(slow)])
                outbox = site.execd_spool() / "sgetools/outbox"
                wait_until(lambda: len(list(outbox.glob("[!.]*"))) == 2, "the watcher to judge both", 18)
                site.finish(crashing), site.finish(slow)
            assert site.await_records(crashing)[0]["signal"] == "SIGSEGV"
            assert site.await_records(slow)[0]["limit"] == "h_rt"
        assert "could not do its work" in site.errors(crashing) and not site.queues_in_error()
