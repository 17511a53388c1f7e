"""However the files were saved, ExampleGen writes the same bytes."""

import csv
import io
import re
import uuid
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from components.data.mind import read_entities, read_news, source_files
from components.data.mind.source import BEHAVIORS, ENTITIES, NEWS
from components.example_gen import example_gen
from tests.components.samples import (
    CLEAN,
    contents,
    converted,
    impressions_of,
    run_step,
    text_of,
    write_folder,
    write_zip,
)

pytestmark = pytest.mark.usefixtures("shards_of_two")


def in_all(change):
    return {name: change(text) for name, text in CLEAN.items()}


def with_headers(behaviors, news, entities):
    headers = {BEHAVIORS: behaviors, NEWS: news, ENTITIES: entities}
    return {name: text_of("\t".join(map(str, headers[name]))) + CLEAN[name] for name in CLEAN}


def with_times(spell):
    def respell(found):
        return spell(datetime.strptime(found[0], "%m/%d/%Y %I:%M:%S %p").replace(tzinfo=UTC))

    return CLEAN | {BEHAVIORS: re.sub(r"11/[^\t]+", respell, CLEAN[BEHAVIORS])}


def with_quoted_news(quoting):
    rows = (line.split("\t") for line in CLEAN[NEWS].splitlines())
    csv.writer(text := io.StringIO(), delimiter="\t", quoting=quoting).writerows(rows)
    return CLEAN | {NEWS: text.getvalue()}


NAMED = with_headers(
    ["Impression ID", "User ID", "Time", "History", "Impressions"],
    ["news_id", "category", "subcategory", "title", "abstract", "url", "entities", "more"],
    ["entity", *(f"d{number}" for number in range(100))],
)
FORMS = {
    "CRLF": in_all(lambda text: text.replace("\n", "\r\n")),
    "byte-order mark": in_all(lambda text: "\ufeff" + text),
    "blank lines": in_all(lambda text: "\n" + text.replace("\n", "\n\n \t\r\n")),
    "no last newline": in_all(lambda text: text[:-1]),
    "trailing tabs": in_all(lambda text: text.replace("\n", "\t\t\t\n")),
    "trailing spaces": in_all(lambda text: text.replace("\n", "  \n").replace("\t", " \t")),
    "empty columns dropped": in_all(lambda text: re.sub("\t+\n", "\n", text)),
    "header": NAMED,
    "header as pandas numbers it": with_headers(range(5), range(8), range(101)),
    "header from Windows": {
        name: "\ufeff" + text.replace("\n", "\r\n") for name, text in NAMED.items()
    },
    "word2vec's header": CLEAN | {ENTITIES: "2 100\n" + CLEAN[ENTITIES].replace("\t", " ")},
    "ISO 8601": with_times(lambda time: f"{time:%Y-%m-%dT%H:%M:%S}"),
    "ISO 8601 with a space": with_times(lambda time: f"{time:%Y-%m-%d %H:%M:%S}"),
    "ISO 8601 in milliseconds": with_times(lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.750Z"),
    "ISO 8601 in mixed zones": with_times(
        lambda time: time.astimezone(timezone(timedelta(hours=time.hour - 12))).isoformat()
    ),
    "ISO 8601 compact": with_times(lambda time: f"{time:%Y%m%dT%H%M%SZ}"),
    "times with zeros": with_times(lambda time: f"{time:%m/%d/%Y %I:%M:%S %p}".lower()),
    "repeated rows": CLEAN | {name: CLEAN[name] * 2 for name in (NEWS, ENTITIES)},
    "news quoted by pandas": with_quoted_news(csv.QUOTE_MINIMAL),
    "news quoted throughout": with_quoted_news(csv.QUOTE_ALL),
    "doubled spaces between ids": CLEAN | {BEHAVIORS: CLEAN[BEHAVIORS].replace(" N", "  N")},
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_text(clean, tmp_path, form):
    assert FORMS[form] != CLEAN
    assert contents(converted(tmp_path, FORMS[form]).folder) == contents(clean.folder)


MACOS = {f"MIND/{name}": text for name, text in CLEAN.items()} | {
    "MIND/.DS_Store": b"\0\1",
    **{f"__MACOSX/MIND/._{name}": b"\0\5" for name in CLEAN},
}
PACKAGES = {
    "zip": lambda folder: write_zip(folder / "a.zip"),
    "zip with a folder": lambda folder: write_zip(folder / "a.ZIP", NAMED, "MIND small/"),
    "zip from macOS": lambda folder: write_zip(folder / "a.zip", MACOS),
    "zip with backslashes": lambda folder: write_zip(folder / "a.zip", inner="MIND\\"),
    "zip without a suffix": lambda folder: write_zip(folder / "download"),
    "unzipped one level down": lambda folder: write_folder(folder / "a" / "MIND").parent,
    "awkward path": lambda folder: write_folder(folder / "my logs [1]*?{é}"),
    "relative path": lambda folder: write_folder(Path("logs")),
}


@pytest.mark.parametrize("package", PACKAGES)
def test_forms_of_package(clean, tmp_path, monkeypatch, package):
    monkeypatch.chdir(tmp_path)
    (parent := tmp_path / "runs [*]").mkdir()
    out = run_step(example_gen, parent, source=PACKAGES[package](tmp_path))
    assert contents(out) == contents(clean.folder)


SPELLINGS = {
    "numbers": lambda number: f"{number:03}",
    "UUIDs": lambda number: str(uuid.uuid5(uuid.NAMESPACE_URL, str(number))),
    "like labels": lambda number: f"story-{number // 2}-{number % 2}",
    "like missing values": lambda number: [*["NA", "null", "nan", "None", "0", "1"], "é"][
        min(number, 7) - 1
    ],
}


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_ids(clean, tmp_path, spelling, labelled):
    def respell(text):
        return re.sub(r"\bN(\d+)", lambda found: SPELLINGS[spelling](int(found[1])), text)

    behaviors = CLEAN[BEHAVIORS] if labelled else re.sub("-[01]", "", CLEAN[BEHAVIORS])
    split = converted(tmp_path, {BEHAVIORS: respell(behaviors), NEWS: respell(CLEAN[NEWS])})
    found, expected = impressions_of(split), impressions_of(clean)
    for name in ("history", "candidates"):
        assert found[name].tolist() == expected[name].map(respell).tolist()
    assert found["labels"].tolist() == (expected["labels"].tolist() if labelled else [""] * 5)


def test_a_first_row_is_not_taken_for_a_header(tmp_path):
    files = {NEWS: "N1\tcategory\tsubcategory\tTitle\tAbstract\n", ENTITIES: CLEAN[ENTITIES]}
    folder = write_folder(tmp_path / "logs", files)
    assert read_news(folder)["title"].tolist() == ["Title"]
    assert list(read_entities(folder)) == ["Q1", "Q2"]


def test_a_headline_keeps_its_own_quotes(tmp_path):
    folder = write_folder(tmp_path / "logs", {NEWS: 'N1\ta\tb\t"Enough"\n'})
    assert read_news(folder)["title"].tolist() == ['"Enough"']


def test_every_file_that_is_read_is_named_for_the_fingerprint(tmp_path):
    folder = write_folder(tmp_path / "logs", CLEAN | {"import.json": "{}", "other.vec": ""})
    assert [path.name for path in source_files(folder)] == [*CLEAN, "import.json"]
    assert source_files(write_zip(tmp_path / "a.zip")) == [tmp_path / "a.zip"]
