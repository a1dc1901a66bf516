"""A built wheel holds all that an install needs."""

import shutil
import subprocess
import sys
import zipfile

from support import CHECKOUT


def test_the_wheel_has_the_entry_scripts_and_the_pages(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(CHECKOUT, tmp_path / "source", symlinks=True, ignore=leave_out)
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    for name in ("jsv", "prolog", "epilog", "shepherd", "mailer", "sensor"):
        assert wheel.read(f"sgetools/admin/files/{name}") == (CHECKOUT / name / name).read_bytes()
    wanted = {str(path.relative_to(source)) for path in source.glob("sgetools/**/*") if path.is_file()}
    assert wanted - set(wheel.namelist()) == set()
