"""The manual against the product: its commands run or parse, its configs load, and its links lead somewhere."""

import importlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tercet.daemon.config import load_config
from tests.story import Story
from tests.support import ROOT, program, tercet

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page, name):
    """Those that stand on a line of their own, or between backticks."""
    found = re.findall(
        rf"(?:^ *|&& |`)(?:sudo )?(?:/opt/tercet/bin/)?{name} ([a-z][^`|>&#\n]*)", page.read_text(), re.MULTILINE
    )
    return [shlex.split(command.removesuffix("\\")) for command in found]


def test_the_shell_examples_run(tmp_path):
    program("strace")
    (tmp_path / "service.py").write_text("import time\nfor _ in range(300):\n    time.sleep(0.001)\n")
    story = Story()
    story.service()
    tercet("learn", "-", "-o", "other.baseline", input=story.take().decode(), cwd=tmp_path, check=True)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for page in ROOT / "README.md", ROOT / "docs/detection.md":
        [block] = blocks(page, "sh")
        subprocess.run(["sh", "-ec", block], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "fleet.baseline").exists()


@by_page
@pytest.mark.parametrize(("name", "module"), [("tercet", "tercet.cli"), ("tercet-train", "tercet_trainer.cli")])
def test_every_command_and_option_exists(page, name, module):
    top = next(value for value in vars(importlib.import_module(module)).values() if isinstance(value, click.Group))
    for words in commands(page, name):
        command = top
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), word := words.pop(0))
            assert command, f"{name} has no command {word}"
        known = {option for parameter in command.params for option in parameter.opts} | {"--help"}
        given = words[: words.index("--")] if "--" in words else words
        assert {word for word in given if re.match(r"--?[a-z]", word)} <= known


@by_page
def test_every_make_target_exists(page):
    rules = "".join(path.read_text() for path in (ROOT / "Makefile", *(ROOT / "make").glob("*.mk")))
    named = re.findall(r"(?:^    |`)make ((?:[a-z-]+ ?)+)", page.read_text(), re.MULTILINE)
    assert set(" ".join(named).split()) <= set(re.findall(r"^([a-z-]+):", rules, re.MULTILINE))


@by_page
def test_every_config_loads(page, tmp_path):
    for block in blocks(page, "yaml"):
        if re.match(r" *(sources|outputs|suppress):", block):
            (tmp_path / "tercet.yaml").write_text(block)
            assert load_config(tmp_path / "tercet.yaml").outputs


@by_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_shows_the_demo_s_alert():
    shown = re.search(r"^    ALERT.*\n(?:     .*\n)+", PAGES[0].read_text(), re.MULTILINE)[0]
    assert " ".join(shown.split()) in " ".join(tercet("demo").stdout.split())
