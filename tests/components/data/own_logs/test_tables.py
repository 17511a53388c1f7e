"""Tables as people export them give the clean result, or a message that names the cause."""

import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.own_logs.fresh_articles import read_any_articles
from components.data.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.data.own_logs.tables import read_table
from models.errors import InputError

CLEAN = 'id,title\n007,"Été, enfin"\nNA,null\n'
ROWS = [["007", "Été, enfin"], ["NA", "null"]]


def read(tmp_path, contents, name="articles.csv", **form):
    (path := tmp_path / name).write_bytes(
        contents.encode() if isinstance(contents, str) else contents
    )
    return read_table(path, ARTICLE_TABLE, TableFormat(**form)).cells


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "id;title\n007;Été, enfin\nNA;null\n",
        "sep=;\nid;title\n007;Été, enfin\nNA;null\n",
        "id\ttitle\n007\tÉté, enfin\nNA\tnull\n",
        "id|title\n007|Été, enfin\nNA|null\n",
        "Articles, by id; March\n\n" + CLEAN,
        CLEAN.replace("id,title", '"Article ID", HEADLINE '),
        'id, title\n 007, "Été, enfin"\nNA , null \n',
        'id,title\n\n007,"Été, enfin"\n,\n  \nNA,null\n\n',
        'id,title\n007,"Été, enfin",\nNA,null,\n',
        'id,title,\n007,"Été, enfin"\nNA,null\n',
        ',title,body,id\n0,"Été, enfin","two\nlines",007\n1,null,,NA\n',
        'id,title\n007,"Été, enfin"\n\ufeffid,title\nNA,null\n',
    ],
)
def test_the_same_table_however_it_was_saved(tmp_path, contents):
    assert read(tmp_path, contents).to_numpy().tolist() == ROWS


def test_compressed_and_other_encodings(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz").to_numpy().tolist() == ROWS
    for encoding in ("cp1252", "utf-16"):
        cells = read(tmp_path, CLEAN.encode(encoding), encoding=encoding)
        assert cells.to_numpy().tolist() == ROWS


def test_parquet_keeps_numeric_ids_whole(tmp_path):
    table = pd.DataFrame({"ID": [7.0, 1234567890123456.0, None], "Title": ["a", "b", None]})
    assert read(tmp_path, table.to_parquet(), "export").to_numpy().tolist() == [
        ["7", "a"],
        ["1234567890123456", "b"],
        ["", ""],
    ]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "It is empty"),
        ("id,title\n", "has no rows"),
        ("Export\nNr;Titel\n1;a\n", "line 2: .*'Nr', 'Titel'.*--id-column"),
        ("id,title,Title\n1,a,b\n", "several columns are called 'title'"),
        ('id,title\n1,"a\nb"\n2,c, d\n', "line 4: 3 columns, and the header has 2"),
        ("id,title\n1,half a\ntitle\n", "line 3: 1 columns"),
        ('id,title\n1,"never closed\n2,b\n3,"c"\n', "line 2: .*--no-quoting"),
        ('id\ttitle\n1\t"No" she said\n', "line 2: .*--no-quoting"),
        (CLEAN.encode("cp1252"), "line 2: the text is not utf-8.*--encoding"),
        (CLEAN.encode("utf-16"), "line 1: the text is not utf-8.*--encoding"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1 cut short", "cannot be read"),
    ],
)
def test_a_fault_is_named(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, contents)


def test_the_flags_settle_it(tmp_path):
    columns = {"id": "nr", "title": "Überschrift"}
    cells = read(tmp_path, 'Nr\tÜBERSCHRIFT\n1\t"No" she said\n', columns=columns, no_quoting=True)
    assert cells.to_numpy().tolist() == [["1", '"No" she said']]
    with pytest.raises(InputError, match="no column 'live'.*--published-column"):
        read(tmp_path, CLEAN, columns={"published": "live"})


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text('aя ,;|\t\n"\\#'), min_size=1, max_size=5),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_title_and_its_line_come_back(tmp_path_factory, titles, separator, quoting):
    text = io.StringIO()
    rows = [("id", "title"), *enumerate(titles)]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    cells = read(tmp_path_factory.getbasetemp(), text.getvalue())
    assert cells["title"].tolist() == [title.strip() for title in titles]
    assert cells.index[-1] == 1 + len(titles) + "".join(titles[:-1]).count("\n")


@pytest.mark.parametrize(
    ("name", "contents", "published"),
    [
        ("today.csv", "Title;ID;Published at\nRain;story 7;2025-03-01\n", 1_740_787_200),
        ("today.tsv", "title\tid\nRain\tstory 7\n", None),
        ("news.tsv", "story␣7\tweather\t\tRain\t\t\t[]\t[]\n", None),
    ],
)
def test_a_refresh_takes_a_table_or_minds_file(tmp_path, name, contents, published):
    (tmp_path / name).write_text(contents, encoding="utf-8")
    (row,) = read_any_articles(tmp_path / name, TableFormat()).to_dict("records")
    assert (row["id"], row["title"], row.get("published")) == ("story␣7", "Rain", published)
