"""`install --mailer`, on a real cell."""

import contextlib

import pytest
from support import Site, wait_until

from sgetools.sandbox.tour import start_watcher

MAILER = (
    '#!/bin/sh\n{{ echo "mailer: {name}"; printf "argument: %s\\n" "$@"; cat; }} >{box}/.$$ && mv {box}/.$$ {box}/$$\n'
)


@contextlib.contextmanager
def make_site():
    with Site(hosts=2) as site:
        (box := site.directory / "mail").mkdir()
        box.chmod(0o777)
        site.mailers = [site.write(name, MAILER.format(name=name, box=box), 0o755) for name in ("usual", "local")]
        own = site.run(["qconf", "-sconf", "node2"]).stdout.split("\n", 1)[1]
        site.run(["qconf", "-Mconf", site.write("conf/node2", f"{own}mailer {site.mailers[1]}\n")])
        site.configure(mailer=site.mailers[0])
        site.install("--mailer")
        site.configure(loglevel="log_warning")  # This waits for the execds.
        start_watcher(site, "node1")
        yield site


def mail(site, job, ending):
    def find():
        texts = (path.read_text() for path in (site.directory / "mail").glob("[0-9]*"))
        subjects = (f"argument: Job {job} (", f"argument: Job-array task {job} (")
        return next((text for text in texts if any(map(text.count, subjects)) and f") {ending}\n" in text), None)

    wait_until(find, f"mail about job {job}")
    return find()


def mailers(site):
    shown = (site.run(["qconf", "-sconf", host], env={"SGE_SINGLE_LINE": "1"}).stdout for host in ("global", "node2"))
    return [text.split("\nmailer")[1].split()[0] for text in shown]


@pytest.mark.parametrize(("host", "mailer"), [("node1", "usual"), ("node2", "local")])
def test_abort_mail_has_the_reason_and_the_advice_and_goes_through_the_sites_mailer(site, host, mailer):
    job = site.submit("sleep 99", f"-m a -M me@example.org -l h_rt=2 -t 3 -q all.q@{host}")
    head, _, own = mail(site, f"{job}.3", "Aborted").partition("\n\n")
    assert head.startswith(f"mailer: {mailer}\nargument: -s\n") and "argument: me@example.org\n" in head
    assert "ran past its limit h_rt=0:00:02" in head and "qsub -l h_rt=0:01:00" in head
    assert own.startswith(f"Job-array task {job}.3 (job) Aborted") and "Exit Status" in own


def test_so_has_mail_about_an_error_or_a_bad_end(site):
    lost = site.submit("true", "-m a -o nowhere/out -q all.q@node1")
    failed = site.submit("no-such-command", "-m e -q all.q@node1")
    assert "mkdir -p" in mail(site, lost, "Set in error state")
    assert "a command was not found" in mail(site, failed, "Complete")
    site.run(["qdel", str(lost)])


def test_other_mail_is_left_as_it_is(site):
    job = site.submit("true", "-m be -M me")
    for ending in ("Started", "Complete"):
        assert mail(site, job, ending).split("argument: me\n")[1].startswith(f"Job {job} (job) {ending}\n")


@pytest.mark.parametrize("trouble", ["no python", "python fails", "hung store"])
@pytest.mark.spoils_the_cell
def test_mail_still_goes_out_if_we_fail(site, trouble):
    if trouble == "hung store" and not site.can_hang:
        pytest.skip("needs root and FUSE")
    noisy = site.write("noisy", "#!/bin/sh\necho half a word; exit 1\n", 0o755)
    for script in site.home.glob("mailer-*") if trouble != "hung store" else ():
        python = noisy if trouble == "python fails" else "/no/python"
        script.write_text(script.read_text().replace("\npython=", f"\npython={python} was="))
    with site.hung(site.home / "records") if trouble == "hung store" else contextlib.nullcontext():
        job = site.submit("sleep 99", "-m a -M me -l h_rt=1 -q all.q@node1")
        site.finish(job)
        assert mail(site, job, "Aborted").split("argument: me\n")[1].startswith(f"Job {job} (job) Aborted\n")


@pytest.mark.spoils_the_cell
def test_it_is_remembered_checked_and_undone(site):
    ours, originals = mailers(site), list(map(str, site.mailers))
    assert all(path.startswith(f"{site.home}/mailer-") for path in ours)
    assert "stays as it is" in site.install().stdout and mailers(site) == ours
    site.configure(mailer="/bin/true")
    assert [each["check"] for each in site.findings()].count("mailer") == 1
    site.configure(mailer=originals[0])
    site.install("--no-mailer")
    assert mailers(site) == originals and "stays as it is" in site.install().stdout
    site.install("--mailer")
    site.sgetools("uninstall", "--yes")
    assert mailers(site) == originals
