"""The articles table, as a refresh reads it. An import uses the same code."""

import time

import pandas as pd
import pytest

from components.data.own_logs.fresh_articles import read_any_articles
from components.data.own_logs.settings import TableFormat
from models.errors import InputError
from tests.components.data.own_logs.conftest import START, write

NULLS = ["", "NULL", r"\N", "None", "nan", "N/A", "#N/A", "<NA>", "(null)", "undefined", "-"]


@pytest.fixture
def read(tmp_path):
    """Each table is a frame or a file's contents. Returns the columns as lists, None for NA."""

    def run(*tables, name="{}.csv", **form):
        paths = [
            write(
                tmp_path / name.format(number),
                table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table,
            )
            for number, table in enumerate(tables)
        ]
        articles = read_any_articles(paths, TableFormat(**form))
        return articles.astype(object).where(articles.notna(), None).to_dict("list")

    return run


@pytest.mark.parametrize(
    ("name", "contents", "more"),
    [
        ("a.csv", "Title;ID;Published at\nRain;story 7;2025-03-01\n", {"published": [START]}),
        ("a.tsv", "title\tid\nRain\tstory 7\n", {}),
        ("a.jsonl", '{"id": "story 7", "title": "Rain", "deleted": null}', {"deleted": [False]}),
    ],
)
def test_a_refresh_has_only_the_columns_of_its_file(read, name, contents, more):
    assert read(contents, name=name) == {"id": ["story␣7"], "title": ["Rain"], **more}


def test_null_is_no_text_in_a_table_or_in_minds_file(read):
    table = pd.DataFrame({"id": [f"n{n:02}" for n in range(len(NULLS) + 1)]})
    table = table.assign(category=[*NULLS, "Nany"], subcategory="x", title=[*NULLS, "Nil-nil"])
    minds = table.to_csv(sep="\t", header=False, index=False)
    for found in (read(table), read(minds, name="news.tsv")):
        assert found["title"] == [None] * len(NULLS) + ["Nil-nil"]
        assert found["category"] == [""] * len(NULLS) + ["Nany"]


def test_minds_file_may_have_more_commas_than_tabs(read):
    row = "N1\tnews\t\t" + "a, " * 20 + "b\t\thttps://x.test/1\t[]\t[]\n"
    assert read(row, name="news.tsv")["url"] == ["https://x.test/1"]


def test_html_becomes_plain_text(read):
    texts = {
        "Chef&#039;s &ldquo;caf&#xE9;&rdquo;&nbsp;opens": "Chef's “café” opens",
        "Law &amp;amp; Order": "Law & Order",
        '<p class="a>b">One<br/>t<em>wo</em></p> <p>three</p><!-- more -->': "One two three",
        "<![CDATA[Feed <b>title</b>]]><style>p {}</style>": "Feed title",
        "&lt;p&gt;Escaped&lt;/p&gt;": "Escaped",
        r"It\'s slashed": "It's slashed",
        "Why &lt;div&gt; won": "Why <div> won",
    }
    kept = ["R&D, AT&T &copy 2025", "<기생충> wins", "a <b and c> d", "[Video] 1 < 2 [live]"]
    texts |= dict(zip(kept, kept, strict=True))
    table = pd.DataFrame({"id": range(10, 10 + len(texts)), "title": list(texts)})
    found = read(table.assign(section="Arts &#38; Books"))
    assert found["title"] == list(texts.values())
    assert set(found["category"]) == {"Arts & Books"}


def test_lists_tags_and_flags(read):
    table = pd.DataFrame({"id": [1, 2], "title": "x", "subcategory": [[7, 8], []]})
    table = table.assign(tags=[["a, b", "it's"], None], is_premium=[True, False], local=[0, 1])
    found = read(table.to_parquet(), flag_columns=("local",))
    assert found["subcategory"] == ["7", ""]
    assert found["tags"] == [["a, b", "it's", "premium"], ["local"]]
    cells = ["Law &amp; Order, war", "a, b|c", "a; b", '["a", "b"]', "{a,b}", "NULL"]
    found = read(pd.DataFrame({"id": range(6), "title": "x", "keywords": cells}))
    assert found["tags"] == [["Law & Order", "war"], ["a, b", "c"], *[["a", "b"]] * 3, []]


def test_only_a_true_flag_or_a_past_time_deletes(read):
    live = ["", "0", "false", "-1", "1970-01-01 01:00:00+01", "0000-00-00", "1900-01-01", "NULL"]
    live += ["9999-12-31", "infinity", "2090-01-01"]
    cells = [*live, "TRUE", "1", "2025-03-01", str(START)]
    table = pd.DataFrame({"id": range(10, 10 + len(cells)), "title": "x", "deleted_at": cells})
    assert read(table)["deleted"] == [False] * len(live) + [True] * 4
    typed = pd.DataFrame({"id": [1, 2], "title": "x"})
    typed["deleted_at"] = pd.to_datetime([0, START], unit="s", utc=True).tz_convert("Asia/Tokyo")
    assert read(typed.to_parquet())["deleted"] == [False, True]


def test_the_newest_version_decides_what_is_public(read):
    later = int(time.time()) + 3600
    found = read(
        "id,title,published,updated\n"
        f"corrected,New,{START + 9},{START + 9}\ncorrected,Old,{START},\n"
        f"postponed,x,{START},{START}\npostponed,x,{later},{START + 1}\n"
        f"pulled,x,{START},{START}\npulled,x,,{START + 1}\n"
        f"released,x,,{START}\nreleased,x,{START},{START + 1}\n"
        "unset,x,1970-01-01,9999-12-31\n"
    )
    assert found["title"][0] == "New"
    assert found["published"] == [START, later, None, START, None]
    assert found["updated"] == [(START + 9) * 10**6, *[(START + 1) * 10**6] * 3, 0]


def test_a_later_file_deletes_and_keeps_what_it_lacks(read):
    first = f"id,title,section,published,updated\n1000,a,sport,{START},{START}\n1001,b,,{START},\n"
    deletions = "deleted,id\ntrue,1000.0\n"
    found = read(first, deletions, "id,title\n1000,Edited\n")
    assert (found["id"], found["deleted"]) == (["1000", "1001"], [True, False])
    assert (found["title"][0], found["category"][0]) == ("Edited", "sport")
    assert found["published"] == [START, START]
    assert read(deletions) == {"id": ["1000"], "title": [None], "deleted": [True]}
    assert read(f"id,title,updated,deleted\n1,a,{START},\n1,,,yes\n")["deleted"] == [True]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["id,title,deleted\n1,a,0\n2,b,maybe\n"], "line 3.*'maybe' is neither true, false"),
        (["id,Titel\n1,a\n"], "no column 'title'.*--title-column"),
        (["id,title\n1,a\ntitle,id\nb,2\n"], "line 3.*another header"),
        (['{"id": 1, "title": {"rendered": "a"}}'], "row 1.*nested object"),
        (["id,title\n1.23457E+15,a\n"], "line 2.*lost digits"),
        (["id,title\n1,a\n", "id,title,published\n2,b,\n"], "0.csv has no column for the publ"),
    ],
)
def test_a_doubtful_table_is_refused(read, tables, message):
    with pytest.raises(InputError, match=message):
        read(*tables)
