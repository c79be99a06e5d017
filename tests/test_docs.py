"""The manual's examples run, its links lead somewhere, and its tables are complete."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from waypost.server.settings import PREFIX, Settings
from waypost_client.endpoints import VARIABLES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(stack, tmp_path, page):
    (tmp_path / "example.py").write_text("\n".join(EXAMPLES[page]))
    command = [sys.executable, "example.py"]
    result = subprocess.run(command, cwd=tmp_path, env=stack.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_links_lead_somewhere():
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\((?!http)([^)#]+)", p.read_text())]
    assert not [(page.name, to) for page, to in links if not (page.parent / to).exists()]


def test_every_setting_is_documented_and_none_is_made_up():
    real = {PREFIX + name.upper() for name in Settings.model_fields} | set(VARIABLES)
    files = [*PAGES, *(ROOT / "deploy").rglob("*.yaml")]
    named = {path: set(re.findall(r"WAYPOST_[A-Z_]+", path.read_text())) for path in files}
    assert named[ROOT / "docs" / "operations.md"] == real
    assert set().union(*named.values()) == real


def test_every_reason_is_documented():
    kinds = "InvalidInput|NotFound|Refused|LimitExceeded|Damaged|Unavailable|ClientError"
    sources = [*(ROOT / "services").rglob("*.py"), *(ROOT / "clients").rglob("*.py")]
    raised = re.findall(rf'(?:{kinds})\(\s*"([A-Z_]+)"', "".join(p.read_text() for p in sources))
    manual = "".join(page.read_text() for page in PAGES)
    assert not {reason for reason in raised if f"`{reason}`" not in manual}
