"""Tables as people export them give the clean result, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import uuid

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.data.own_logs.tables.table import open_table
from models.errors import InputError
from tests.components.data.own_logs.conftest import write

CLEAN = 'id,title\n007,"Été, enfin"\nNA,null\n'
ROWS = [("007", "Été, enfin"), ("NA", "null")]
OBJECTS = [{"id": "007", "title": "Été, enfin"}, {"title": "null", "more": [{}], "id": "NA"}]


def rows_of(*paths, columns="id, title", form=None):
    with open_table(paths, ARTICLE_TABLE, TableFormat(**form or {})) as table:
        return table.query(f"select {columns} from cells")


def read(tmp_path, contents, name="articles.csv", **form):
    return rows_of(write(tmp_path / name, contents), form=form)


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
        'id,title\r\n007,"Été, enfin"\nNA,null\r\n',
        "id,title\n007,Été\\, enfin\nNA,null\n",
        "\n".join(map(json.dumps, OBJECTS)),
        json.dumps(OBJECTS, indent=2),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        gzip.compress(CLEAN.encode()),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
    ],
)
def test_the_same_table_however_it_was_saved(tmp_path, contents):
    assert read(tmp_path, contents) == ROWS


def test_compressed_files(tmp_path):
    for name, module in {"A.CSV.GZ": gzip, "it's [1].tsv.bz2": bz2, "a.csv.xz": lzma}.items():
        assert read(tmp_path, module.compress(CLEAN.encode()), name) == ROWS
    with pytest.raises(InputError, match="cut.csv.gz cannot be read"):
        read(tmp_path, gzip.compress(CLEAN.encode())[:-12], "cut.csv.gz")


def test_an_encoding_is_for_the_files_that_need_it(tmp_path):
    for saved, flag in (("cp1252", "cp1252"), ("utf-8", "cp1252"), ("utf-16-be", "utf-16-be")):
        assert read(tmp_path, CLEAN.encode(saved), encoding=flag) == ROWS


def test_backslash_escapes(tmp_path):
    text = 'id,title\n1,"Say \\"no\\", twice"\n2,"a\\\\b\\nc"\n3,\\N\n'
    assert read(tmp_path, text) == [("1", 'Say "no", twice'), ("2", "a\\b c"), ("3", "")]
    assert read(tmp_path, 'id,title\n \n1,"C:\\new\\"\n') == [("1", "C:\\new\\")]


def test_typed_columns_become_text(tmp_path):
    key = uuid.UUID(int=2**100 + 7)
    numbers = pd.DataFrame({"ID": [7.0, 1234567890123456.0, None], "Title": ["a", "b", "c"]})
    binary = pd.DataFrame({"id": [key.bytes, b"\xff\x01"], "title": ["Été".encode(), b""]})
    assert read(tmp_path, numbers.to_parquet(), "export [1]") == [
        ("7", "a"),
        ("1234567890123456", "b"),
        ("", "c"),
    ]
    assert read(tmp_path, binary.to_parquet()) == [(str(key), "Été"), ("ff01", "")]
    long = '{"id": 15822181956259380011, "title": "01-02-2025"}\n{"id": "x", "title": 5}'
    assert read(tmp_path, long) == [("15822181956259380011", "01-02-2025"), ("x", "5")]


def test_a_table_in_parts_whose_columns_appear_and_move(tmp_path):
    folder = tmp_path / "parts"
    write(folder / "part-9.csv", "id,title\n1,a\n")
    write(folder / "part-10.csv", "deleted;headline;id\ntrue;b;2\n")
    write(folder / "part-11.csv", "")
    write(folder / "part-12.csv", "id,title\n")
    write(folder / "section=World%20news" / "0", pd.DataFrame({"id": [3]}).to_parquet())
    for other in ("_SUCCESS", ".part-9.csv.crc", "_temporary/part-9.csv", "README.md"):
        write(folder / other, "not a table")
    columns = "id, title, deleted, category"
    rows = [("1", "a", None, None), ("2", "b", "true", None), ("3", None, None, "World news")]
    assert rows_of(folder, columns=columns) == rows
    assert rows_of(folder / "*.csv", columns=columns) == rows[:2]
    assert rows_of(folder / "part-10.csv", folder / "part-*", columns=columns) == rows[1::-1]
    with pytest.raises(InputError, match="does not exist"):
        rows_of(folder, folder / "*.json")
    write(folder / "part-13.csv", "4,no header\n")
    with pytest.raises(InputError, match="part-13.csv: there is no column"):
        rows_of(folder)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "has no rows"),
        ("id,title\n", "has no rows"),
        ("Export\nNr;Titel\n1;a\n", "'Nr', 'Titel'.*--id-column"),
        ("id,title,Title\n1,a,b\n", "several columns are called 'title'"),
        ('id,title\n1,"a\nb"\n2,c, d\n', "line 4: 3 columns, and the header has 2"),
        ("id,title\n1,half a\ntitle\n", "line 3: 1 columns"),
        ('id,title\n1,"never closed\n2,b\n3,"c"\n', "line 2: .*--no-quoting"),
        ('id\ttitle\n1\t"No" she said\n', "line 2: .*--no-quoting"),
        (CLEAN.encode("cp1252"), "line 2: the text is not utf-8.*--articles-encoding"),
        ('{"id": 1}\n{"id": 2\n{"id": 3}', "articles.csv cannot be read"),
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
    assert cells == [("1", '"No" she said')]
    with pytest.raises(InputError, match="no column 'live'.*--published-column"):
        read(tmp_path, CLEAN, columns={"published": "live"})


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text('aя ,;|\t\n"\\#'), min_size=1, max_size=5),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_title_and_its_line_come_back(tmp_path_factory, titles, separator, quoting):
    text = io.StringIO()
    rows = [("id", "title"), *enumerate(titles)]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    path = write(tmp_path_factory.getbasetemp() / "any.csv", text.getvalue())
    with open_table([path], ARTICLE_TABLE, TableFormat()) as table:
        assert table.query("select title from cells") == [(title.strip(" "),) for title in titles]
        line = 1 + len(titles) + "".join(titles[:-1]).count("\n")
        assert f"line {line}, column 'id'" in table.cite(len(titles) - 1, "id")
