"""A built wheel holds all that an install needs."""

import shutil
import subprocess
import sys
import zipfile

from support import CHECKOUT

from sgetools.cli.manual import man_pages


def test_the_wheel_has_the_entry_scripts_and_the_pages(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(CHECKOUT, tmp_path / "source", symlinks=True, ignore=leave_out)
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    for name in ("jsv", "prolog", "epilog", "shepherd", "mailer", "sensor"):
        assert wheel.read(f"sgetools/admin/files/{name}") == (CHECKOUT / name / name).read_bytes()
    wanted = {str(path.relative_to(source)) for path in source.glob("sgetools/**/*") if path.is_file()}
    assert wanted - set(wheel.namelist()) == set()
    shared = {name.partition("/data/share/")[2] for name in wheel.namelist()}
    assert shared >= {"sgetools/sgetools-watch.service", *(f"man/man1/{name}" for name in man_pages())}


def test_the_man_pages_are_those_of_todays_help():
    pages = man_pages()
    assert {path.name: path.read_text("utf-8") for path in CHECKOUT.glob("man/*")} == pages, "run scripts/man"
    assert r"\-\-dry\-run" in pages["sgetools-install.1"] and "sgetools-policy-try.1" in pages
