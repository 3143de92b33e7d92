"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from terek_cli.main import main
from terek_sim import VirtualBoard

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)


def run(command):
    result = CliRunner().invoke(
        main, shlex.split(command, comments=True)[1:], catch_exceptions=False
    )
    assert result.exit_code == 0, f"{command}\n{result.output}"
    return result.stdout


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{n}.md" for n in ("tutorial", "python", "readout", "eons", "engine", "device")),
    ],
)
def test_examples(page):
    names, blocks = {}, BLOCK.findall((ROOT / page).read_text())
    assert blocks
    with VirtualBoard() as board:
        for language, text in blocks:
            if language == "python":
                exec(text, names)
                continue
            for line in text.splitlines():
                if line.startswith("terek ") and not line.startswith("terek board"):
                    is_long = page == "docs/eons.md" and " train " in line
                    run(line.replace("PORT", board.port) + " --generations 1" * is_long)


def test_demo():
    shown = run("terek demo")
    assert len(re.findall(r"^\$ terek ", shown, re.M)) == 6
    assert float(re.findall(r"^accuracy +([\d.]+)%", shown, re.M)[0]) > 90
    assert list(Path().iterdir()) == []


def test_own_network(capsys):
    runpy.run_path(ROOT / "examples/own_network.py")
    assert capsys.readouterr().out == "left right\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
