"""The manual's links and commands. Its Python examples are run beside the code that they use."""

import re
import shlex
from contextlib import chdir
from functools import cache

import pytest

from pipeline.config.settings import load_config
from tests.commands import PROJECT, run

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def found(pattern):
    """Each distinct match in the manual, with its page."""
    matches = [
        (page, match)
        for page in PAGES
        for match in re.findall(pattern, page.read_text().replace("\\\n", " "), re.MULTILINE)
    ]
    assert matches, pattern
    return list(dict.fromkeys(matches))


@cache
def flags_of(*command):
    return set(re.findall(r"--[\w-]+", run(PROJECT, "-m", *command, "--help").stdout))


def test_links_lead_to_a_file_and_a_heading():
    def works(page, path, anchor):
        target = page.parent / path if path else page
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

    links = found(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
    assert [(page.name, *link) for page, link in links if not works(page, *link)] == []


def test_the_source_files_that_are_named_exist():
    paths = found(r"`((?:pipeline|components|serving|models|tests)/[a-z_/]+\.\w+)`")
    assert [(page.name, path) for page, path in paths if not (PROJECT / path).exists()] == []


@pytest.mark.parametrize(
    "line", [line for _, line in found(r"^python -m pipeline\.run (.*--(?:set|config|models).*)")]
)
def test_a_runs_settings_and_models_are_accepted(line, tmp_path):
    words = shlex.split(line, comments=True)
    pairs = list(zip(words, [*words[1:], ""], strict=True))
    settings = [value for flag, value in pairs if flag == "--set"]
    file, models = (dict(pairs).get(flag) for flag in ("--config", "--models"))
    with chdir(tmp_path):
        load_config(file and PROJECT / file, settings, models and models.split(","))


def test_the_other_commands_use_flags_that_exist():
    for _, line in found(r"^python -m ((?:pipeline\.(?!run)|serving\.).*)"):
        module, *words = shlex.split(line, comments=True)
        action = words[:1] if module in ("pipeline.release", "serving.client") else []
        if flags := {word.partition("=")[0] for word in words if word.startswith("--")}:
            assert flags <= flags_of(module, *action), line


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
