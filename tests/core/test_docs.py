"""The manual's commands parse, its settings exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from sae_perception.cli import app as sae
from vlm_nav.cli import app as vlm_nav
from vlm_nav.settings import Settings, load_settings

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
COMMANDS = sorted(
    {
        line
        for text in PAGES.values()
        for block in re.findall(r"```bash\n(.*?)```", text.replace("\\\n", ""), re.DOTALL)
        for line in re.findall(r"^(?:\./run|vlm-nav|sae) (?!test|python).*", block, re.MULTILINE)
    }
)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_in_the_manual_parses(line):
    words = [word for word in shlex.split(line, comments=True) if word not in ("./run", "vlm-nav")]
    command = typer.main.get_command(sae if words[0] == "sae" else vlm_nav)
    words = words[words[0] == "sae" :]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    load_settings(None, command.make_context("x", words).params.get("set_") or ())


def test_every_setting_is_in_the_manual():
    listed = re.findall(r"`([a-z_.]+)`", PAGES[ROOT / "docs/configuration.md"])
    assert {re.sub(r"(mount)\..*", r"\1", name) for name in Settings().dotted()} <= set(listed)
    assert len(COMMANDS) > 10


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page, text in PAGES.items()
        for link in re.findall(r"]\(([^)#:]+)[)#]", text)
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
