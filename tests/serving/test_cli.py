"""The command line, on files and on served models."""

import json
import subprocess
import sys

import pytest


def test_a_file_and_a_served_model_give_the_same_answers(stack, cli, mazes, tmp_path):
    def ask(*arguments):
        return json.loads(cli(*arguments, "--json").stdout)

    assert ask("train", mazes[0], "--out", "m.waypost", "--set", "destinations=500")["passed"]
    job = ask("train", mazes[0], "--name", "typed", "--set", "destinations=500")
    assert (job["state"], job["version"]) == ("succeeded", 1)
    for options in ([], ["--at", "1,1", "--at", "3, 5"], ["--all"]):
        assert ask("scores", "m.waypost", *options) == ask("scores", "typed", *options)
    assert ask("report", "typed") == {"version": 1, **ask("report", "m.waypost")}

    table = cli("scores", "typed@1", "--top", "2", "--png", "scores.png").stdout.splitlines()
    assert [line.split()[0] for line in table] == ["rank", "1", "2"]
    assert (tmp_path / "scores.png").read_bytes().startswith(b"\x89PNG")
    assert f"{job['id']}  typed" in cli("jobs").stdout
    assert ask("jobs", "watch", job["id"]) == ask("jobs", "cancel", job["id"])

    cli("models", "export", "typed", "exported.waypost")
    assert (tmp_path / "exported.waypost").read_bytes() == (tmp_path / "m.waypost").read_bytes()
    assert ask("models", "import", "m.waypost", "typed")["version"] == 2
    assert ask("models", "rollback", "typed")["version"] == 1
    cli("models", "delete", "typed@2")
    assert [version["version"] for version in ask("models", "versions", "typed")] == [1]
    assert "latest=1" in cli("models").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("train absent.txt --out m", 1, "FILE_NOT_FOUND"),
        ("train map.txt", 2, "--out FILE"),
        ("train map.txt --out map.txt", 1, "would overwrite"),
        ("train map.txt --out nowhere/m", 1, "no writable folder"),
        ("train map.txt --out m --set colour=red", 1, "unknown setting 'colour'"),
        ("report map.txt", 1, "not a Waypost file"),
        ("scores m --at here", 2, "not a position"),
        ("scores absent", 1, "MODEL_NOT_FOUND"),
    ],
)
def test_an_error_is_one_line(stack, cli, tmp_path, arguments, status, words):
    (tmp_path / "map.txt").write_text("...\n")
    result = cli(*arguments.split(), status=status)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert words in result.stderr


def test_help_imports_nothing_heavy():
    script = "import sys, waypost.cli; assert not {'numpy', 'grpc', 'rich'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
