"""The manual's links and commands. Its Python examples are run beside the code that they use."""

import re
import shlex
from contextlib import chdir
from functools import cache

import pytest

from pipeline.config.settings import load_config
from tests.commands import PROJECT, run

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_in(page):
    text = page.read_text().replace("\\\n", " ")
    lines = re.findall(r"^python -m ((?:pipeline|serving)\..*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@cache
def help_of(*command):
    return run(PROJECT, "-m", *command, "--help").stdout


@for_each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@for_each_page
def test_commands_use_flags_and_settings_that_exist(page, tmp_path):
    for module, *words in commands_in(page):
        action = words[:1] if module in ("pipeline.release", "serving.client") else []
        pairs = list(zip(words, [*words[1:], ""], strict=False))
        if module != "pipeline.run":
            flags = {word.partition("=")[0] for word in words if word.startswith("--")}
            assert flags <= set(re.findall(r"--[\w-]+", help_of(module, *action)))
            continue
        # The reader's own files are not here.
        own = ("data.train=", "data.dev=", "data.test=", "text.pretrained=", "root=")
        settings = [value for flag, value in pairs if flag == "--set" and not value.startswith(own)]
        file, models = (dict(pairs).get(flag) for flag in ("--config", "--models"))
        with chdir(tmp_path):
            config = load_config(file and PROJECT / file, settings, models and models.split(","))
        assert config.models


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
