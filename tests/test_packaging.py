"""The wheels work away from the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def unpacked_wheel(project, folder):
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        folder,
        project,
    ]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, with the dependencies that `make demo` leaves out made impossible to import."""
    site = unpacked_wheel(ROOT, tmp_path_factory.mktemp("wheel"))
    (left_out,) = re.findall(r"--without ([\w ]+)", (ROOT / "Makefile").read_text())
    for name in left_out.split():
        (site / f"{name}.py").write_text("raise ImportError('make demo does not install this')")
    return site


@pytest.mark.parametrize("with_redis", [True, False])
def test_the_demo_runs_from_the_wheel(site, tmp_path, with_redis):
    env = os.environ | {"PYTHONPATH": str(site)} | ({} if with_redis else {"PATH": ""})
    script = f"import waypost.cli as c; assert c.__file__.startswith({str(site)!r}); c.main()"
    command = [sys.executable, "-c", script, "demo"]
    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert ("the services need redis-server" in result.stderr) != with_redis
    written = sorted(path.name for path in (tmp_path / "waypost-demo").iterdir())
    assert written == ["office.waypost", "route.png", "scores.png"]


def test_the_client_builds_alone(tmp_path):
    site = unpacked_wheel(ROOT / "clients" / "python", tmp_path)
    packages = {path.parent.name for path in site.glob("*/py.typed")}
    assert packages == {"waypost_client", "waypost_v1"}
