"""An output destroys no input, and changes only the contents of the file that it names."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import waypost
from waypost.atomic import write_atomically
from waypost.cli import waypost as command

YAML = """image: {}.png
resolution: 0.25
origin: [0, 0, 0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("maze", "mask"):
        Image.new("L", (12, 12), 254).save(folder / f"{name}.png")
        (folder / f"{name}.yaml").write_text(YAML.format(name))
    waypost.train(folder / "maze.yaml").save(folder / "m.waypost")
    (folder / "rules.json").write_text('{"type": "FeatureCollection", "features": []}')
    (folder / "link.png").symlink_to("maze.png")
    (folder / "here").symlink_to(".")
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect maze.yaml --png maze.png",
        "inspect maze.yaml --png link.png",
        "inspect maze.yaml --png here/maze.yaml",
        "train maze.yaml --out maze.png",
        "train maze.yaml --set keepout=mask.yaml --out mask.png",
        "graph m.waypost --out m.waypost",
        "graph m.waypost --rules rules.json --out rules.json",
        "graph m.waypost --out new --png here/new",
        "scores m.waypost --png m.waypost",
        "plan m.waypost 1,1 2,2 --png m.waypost",
        "report m.waypost --gallery m.waypost",
        "evaluate m.waypost --gif m.waypost",
    ],
)
def test_a_command_refuses_to_write_what_it_reads(folder, monkeypatch, arguments):
    def contents():
        return {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}

    monkeypatch.chdir(folder)
    before = contents()
    with pytest.raises(waypost.WaypostError, match="would overwrite"):
        CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
    assert contents() == before


def test_an_earlier_output_may_be_replaced_and_then_read(folder, tmp_path):
    arguments = ["train", str(folder / "maze.yaml"), "--out", str(tmp_path / "again.waypost")]
    for _ in range(2):
        CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert waypost.load(tmp_path / "again.waypost").state_count


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode_and_a_link_its_target(tmp_path, mode):
    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to("file")
    write_atomically(link, b"first")
    file.chmod(mode)
    write_atomically(link, b"second")
    assert (link.readlink(), file.read_bytes()) == (Path("file"), b"second")
    assert stat.S_IMODE(file.stat().st_mode) == mode
    assert len(list(tmp_path.iterdir())) == 2


def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_atomically, pipe, b"data")
        assert pipe.read_bytes() == b"data"
        writing.result()
    assert pipe.is_fifo()


def test_standard_output_that_appends_to_a_file_keeps_what_was_there(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier ")
    script = "import pathlib, waypost.atomic as a\n"
    script += "a.write_atomically(pathlib.Path('/dev/fd/1'), b'later')"
    with log.open("a") as appending:
        subprocess.run([sys.executable, "-c", script], stdout=appending, check=True)
    assert log.read_text() == "earlier later"
