"""Tables with one row for a whole list."""

import pandas as pd
import pytest

from models.errors import InputError
from tests.components.data.own_logs.conftest import ARTICLES, START, summary, write

ROWS = pd.DataFrame({"user_id": ["u", "u", "v"], "timestamp": [START, START + 9, START + 9]})
SHOWN = [["c", "a", "b"], ["d", "e"], ["e", "f", "a"]]
CLICKED = [["a"], ["e"], ["e"]]
EXPECTED = [["u", "", "c a b", "010"], ["u", "a", "d e", "01"], ["v", "", "e f a", "100"]]


def joined(lists, separator, around="{}"):
    return [around.format(separator.join(ids)) for ids in lists]


@pytest.mark.parametrize(
    "columns",
    [
        {"ITEM_ID": joined(CLICKED, ""), "EVENT_TYPE": "click", "IMPRESSION": joined(SHOWN, "|")},
        {"item_id": joined(CLICKED, ""), "candidates": joined(SHOWN, " ")},
        {"article_id": "f", "shown": SHOWN, "clicked": CLICKED},
        {"shown": joined(SHOWN, ",", "{{{}}}"), "clicked": joined(CLICKED, "")},
        {"article_id": joined(SHOWN, ";"), "label": ["0;1;0", "0;1", "1;0;0"]},
        {"inview": joined(SHOWN, " ", "[{}]"), "clicked_ids": joined(CLICKED, " ", "[{}]")},
    ],
)
def test_lists_however_they_are_written(imported, columns):
    result = imported(ROWS.assign(**columns), ARTICLES, "--dev-days=0")
    assert summary(result) == EXPECTED
    assert result.rows["id"].tolist() == ["1", "2", "3"]
    assert result.notes["sampled"] is False


def test_the_page_being_read_is_not_the_click(imported, tmp_path):
    table = ROWS.assign(
        impression_id=[7, 8, 9],
        article_id=[None, 1, 0],
        article_ids_inview=[[0, 1, 2], [2, 1], [1, 0, 3]],
        article_ids_clicked=[[0], [], [1, 0]],
    )
    articles = "id,title\n" + "".join(f"{n},x\n" for n in range(4))
    result = imported(write(tmp_path / "e.parquet", table.to_parquet()), articles, "--dev-days=0")
    assert result.rows[["id", "candidates", "labels"]].to_numpy().tolist() == [
        ["7", "0 1 2", "100"],
        ["8", "2 1", "00"],
        ["9", "1 0 3", "110"],
    ]


def test_lists_and_clicks_as_separate_rows(imported):
    table = ROWS.assign(user_id="u", item_id=["f", "b", "e"], impression=["a|b|c", "", "d|e"])
    table["event_type"] = ["impression", "click", "share"]
    result = imported(table, ARTICLES, "--dev-days=0", "--ignored-values=share")
    assert summary(result) == [["u", "", "a b c", "010"]]


def test_a_flag_says_that_the_rows_own_article_is_the_click(imported):
    table = ROWS.assign(shown=SHOWN, article_id="f")
    result = imported(table, ARTICLES, "--dev-days=0", "--clicked-column=")
    assert result.rows["labels"].tolist() == ["0001", "001", "010"]


def test_an_impression_id_with_a_bar_is_no_list(imported):
    table = ROWS.assign(user_id="u", item=list("abc"), impression="home|1", clicked=[1, 0, 0])
    assert imported(table, ARTICLES, "--dev-days=0").rows["id"].tolist() == ["home|1"]


def test_a_time_of_showing_is_no_list(imported):
    table = ROWS.assign(item=list("abc"), shown="2025-03-01 10:00", clicked=[1, 0, 0], impression=1)
    assert summary(imported(table, ARTICLES, "--dev-days=0"))[0] == ["u", "", "a b", "10"]


def test_a_list_under_an_unknown_name_is_asked_about(imported):
    table = ROWS.assign(item=joined(CLICKED, ""), slate=joined(SHOWN, "|"))
    with pytest.raises(InputError, match=r"'slate' holds lists .*'c\|a\|b'.*--shown-column"):
        imported(table)
    assert summary(imported(table, ARTICLES, "--dev-days=0", "--shown-column=slate")) == EXPECTED
    assert imported(table, ARTICLES, "--dev-days=0", "--shown-column=").notes["sampled"] is True


@pytest.mark.parametrize(
    "columns",
    [{}, {"article_id": "f"}, {"article_id": joined(CLICKED, ""), "was_clicked": CLICKED}],
)
def test_a_list_without_clear_clicks_is_refused(imported, columns):
    with pytest.raises(InputError, match="line 2, column 'shown'.*--clicked-column"):
        imported(ROWS.assign(shown=SHOWN, **columns))
