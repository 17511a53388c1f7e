"""What is written is what is read; anything else is read or refused, never a crash."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.mind import read_behaviors, read_entities, read_news
from components.data.mind.source import BEHAVIORS, ENTITIES, NEWS
from components.data.records import COLUMNS, read_shard, write_shard
from models.errors import InputError
from tests.components.samples import CLEAN, write_zip

pytestmark = pytest.mark.usefixtures("shards_of_two")

seeded = settings(max_examples=40, derandomize=True, database=None, deadline=None)
READERS = {
    BEHAVIORS: lambda path: pd.concat(read_behaviors(path)),
    NEWS: read_news,
    ENTITIES: read_entities,
}

ids = st.text("aN019-_.:/é東", min_size=1, max_size=6)
# With what other readers take for the end of a line, a quote, a comment or an escape.
texts = st.text("aZ 0,;'\"\\#é東\x00\x1c\x85\u2028", max_size=12).map(lambda text: text.strip(" "))
endings = st.sampled_from(["\n", "\r\n", "\t\n", " \r\n", "\n\n", "\n \t\n"])
impressions = st.tuples(
    ids,
    texts,
    st.integers(0, 2**32),
    st.lists(ids, max_size=3),
    st.lists(st.tuples(ids, st.sampled_from("01")), min_size=1, max_size=3),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "file"


def save(path, data, rows):
    path.write_bytes("".join("\t".join(row) + data.draw(endings) for row in rows).encode())
    return path


@seeded
@given(st.data(), st.lists(impressions, min_size=1, max_size=5))
def test_impressions_survive_a_file_and_a_shard(path, data, rows):
    written, expected = [], []
    for id_, user, seconds, history, shown in rows:
        form = data.draw(st.sampled_from(["%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%SZ"]))
        time = datetime.fromtimestamp(seconds, UTC).strftime(form)
        written.append([id_, user, time, " ".join(history), " ".join(map("-".join, shown))])
        candidates, labels = zip(*shown, strict=True)
        expected.append([id_, user, seconds, written[-1][3], " ".join(candidates), "".join(labels)])
    write_shard(path, READERS[BEHAVIORS](save(path, data, written)))
    assert read_shard(path)[list(COLUMNS)].to_numpy().tolist() == expected


@seeded
@given(st.data(), st.dictionaries(ids, st.lists(texts, min_size=4, max_size=4), min_size=1))
def test_articles_survive(path, data, articles):
    rows = [[id_, *cells] for id_, cells in articles.items()]
    assert read_news(save(path, data, rows)).to_numpy().tolist() == [
        [*row, "[]", "[]"] for row in rows
    ]


@seeded
@given(
    st.data(),
    st.dictionaries(ids, st.floats(allow_nan=False, allow_infinity=False, width=32), max_size=4),
    st.sampled_from(["{!r}", "{:+.9e}", "{:.9E}"]),
)
def test_vectors_survive(path, data, values, form):
    rows = [[id_, *[form.format(value)] * 100] for id_, value in values.items()]
    found = read_entities(save(path, data, rows))
    assert list(found) == list(values)
    for id_, value in values.items():
        np.testing.assert_array_equal(found[id_], np.full(100, value, np.float32))


@pytest.mark.parametrize("name", READERS)
def test_a_spoilt_file_is_refused_by_its_line_or_loses_no_row(path, name):
    random, whole = np.random.default_rng(0), CLEAN[name].encode()
    pieces = [b"", b"\t", b"\n", b"\r", b" ", b"-", b'"', b"\0", b"\xff", b"9" * 30, b"e", b"["]
    refused = 0
    for _ in range(80):
        start = random.integers(len(whole))
        data = whole[:start] + pieces[random.integers(len(pieces))]
        path.write_bytes(data := data + whole[start + random.integers(4) :])
        try:
            rows = READERS[name](path)
        except InputError as error:
            assert str(error).startswith(f"{path}, line ")
            refused += 1
        else:
            assert len(rows) == sum(bool(line.strip()) for line in data.split(b"\n"))
    assert 0 < refused < 80


def test_a_spoilt_zip_is_refused_or_read_whole(path):
    archive = write_zip(path.with_suffix(".zip"), {NEWS: "N1\ta\tb\tc\n"})
    whole = archive.read_bytes()
    for place in range(len(whole)):
        archive.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        with suppress(InputError):
            assert read_news(archive)["title"].tolist() == ["c"]
