"""The events table: its ids, its parts, what is dropped, and the clicks that are kept."""

import pandas as pd
import pytest

from models.errors import InputError
from tests.components.data.own_logs.conftest import ARTICLES, START, count, events, summary, write

ONE = events("u,a,0,1,1", "u,b,0,1,0")
LONG = [1_582_218_195_625_938_001 + 7_919 * number for number in range(2)]


@pytest.mark.parametrize(
    "spell",
    [
        float,
        lambda id_: f"{id_:.1f}",
        lambda id_: int(float(id_)),
        lambda id_: id_ // 10**4 * 10**4,
    ],
    ids=["exponent", "fixed", "through a float", "through a spreadsheet"],
)
def test_ids_that_lost_digits_are_refused(imported, spell):
    with pytest.raises(InputError, match="line 2, column 'user'.*lost digits"):
        imported(ONE.assign(user=[spell(id_) for id_ in LONG]))


def test_typed_floats_lose_digits_at_their_own_size(imported, tmp_path):
    table = ONE.assign(user=pd.Series([123_456_789] * 2, dtype="float32"))
    with pytest.raises(InputError, match="row 1, column 'user'.*lost digits"):
        imported(write(tmp_path / "events.parquet", table.to_parquet()))


def test_exact_long_ids_and_whole_floats_are_kept(imported):
    table = events(*(f"{user},{id_}.0,0,1,{id_ % 2}" for user in LONG for id_ in (10, 11)))
    articles = "id,title\n10,x\n11.0,y\n"
    assert summary(imported(table, articles, "--dev-days=0")) == [
        [str(user), "", "10 11", "01"] for user in LONG
    ]
    rounded = table.assign(user=[10**18, 10**18, 2 * 10**18, 2 * 10**18])
    assert len(imported(rounded, articles, "--dev-days=0", "--exact-ids").rows) == 2


def test_urls_match_whatever_their_tracking(imported):
    articles = "url,title\nhttps://www.x.test/a/?utm_source=rss,A\n" + "".join(
        f"https://www.x.test/{path},x\n" for path in ("?p=1", "?p=2", "caf%C3%A9", "b")
    )
    urls = [
        "https://www.x.test/a/?fbclid=1&ref=home",
        "http://X.test/?utm_medium=mail&p=2#comments",
        "/café/",
        "https://www.x.test/?p=3",
        "https://other.test/b",
    ]
    table = pd.DataFrame(
        {"user": "u", "page_location": urls, "time": START, "clicked": [1, 0, 0, 0, 0]}
    )
    result = imported(table, articles, "--dev-days=0")
    assert result.rows["candidates"].tolist() == [
        "https://www.x.test/a/ https://www.x.test/?p=2 https://www.x.test/caf%C3%A9"
    ]
    by_url = ONE.assign(article=["x.test/a?gclid=5", "b"])
    result = imported(by_url, "id,title,link\na,x,https://x.test/a\nb,y,\n", "--dev-days=0")
    assert result.rows["candidates"].tolist() == ["a b"]


def test_each_table_has_its_own_encoding_and_zone(imported, tmp_path):
    table = ONE.assign(user="Zoë", time="2025-03-31 05:46")
    path = write(tmp_path / "old.csv", table.to_csv(index=False).encode("cp1252"))
    articles = "id,title,published\na,Café,2025-03-30 06:00\nb,x,2025-03-30 06:00\n"
    with pytest.raises(InputError, match="--events-encoding cp1252"):
        imported(path, articles)
    flags = ["--dev-days=0", "--events-encoding=cp1252", "--articles-timezone=America/New_York"]
    result = imported(path, articles, *flags)
    assert result.rows[["user", "time"]].to_numpy().tolist() == [["Zoë", 1_743_399_960]]
    assert result.news["train"].loc["a", "title"] == "Café"
    assert result.notes["published"]["a"] == 1_743_328_800


def test_events_in_several_files(imported, tmp_path):
    later = events("v,c,9,2,0", "v,d,9,2,1")
    moved = write(
        tmp_path / "day 2.jsonl", later.iloc[:, ::-1].to_json(orient="records", lines=True)
    )
    result = imported(ONE, ARTICLES, "--dev-days=0", f"--events={moved}")
    assert summary(result) == [["u", "", "a b", "10"], ["v", "", "c d", "01"]]
    with pytest.raises(InputError, match="events.csv has no column 'clicked', which .*day 2"):
        imported(ONE.drop(columns="clicked"), ARTICLES, f"--events={moved}")


def test_dropped_events_are_shown_and_most_of_them_stop_the_import(imported, capsys):
    table = pd.concat([ONE, events("u,home,1,,1", "u,search,2,,1", "u,home,3,,1")])
    with pytest.raises(InputError, match="3 of the 5 .*such as 'home', 'search'.*--max-dropped"):
        imported(table, ARTICLES, "--dev-days=0")
    table.iloc[-1] = ["u", "a", 0, "", "1"]
    imported(table, ARTICLES, "--dev-days=0", "--max-dropped=1")
    printed = capsys.readouterr().out
    assert "2 events on deleted or unknown articles (left out), such as 'home', 'search'" in printed
    assert "1 events with a placeholder for a time (left out), such as '0.0'" in printed


def test_a_bot_is_named_and_left_out(imported, capsys):
    readers = [f"u{n}" for n in range(20)] + ["crawler"] * 20
    table = events(
        *(f"{u},{a},{n},{n},{int(a == 'a')}" for n, u in enumerate(readers) for a in "ab")
    )
    result = imported(table, ARTICLES, "--dev-days=0")
    assert result.rows["user"].tolist() == readers[:20]
    assert count(result, "bots") == 40
    assert "'crawler'" in capsys.readouterr().out
    assert len(imported(table, ARTICLES, "--dev-days=0", "--keep-bots").rows) == 40


def test_every_click_and_article_is_kept_beside_minds_files(imported):
    table = events(
        "u,e,-5,,1", "u,a,0,1,0", "u,b,0,1,0", "u,e,0,1,0", "u,a,30.5,1,1", ",c,40,,1",
        "v,c,100,2,1", "v,d,100,2,0", "u,b,120,1,1",
    )  # fmt: skip
    articles = "id,title,url,paywalled,deleted\ngone,x,,,1\n" + "".join(
        f"{id_},x,/{id_},{int(id_ == 'a')},\n" for id_ in "abcde"
    )
    out = imported(table, articles).out
    train, dev = (pd.read_parquet(out / name / "clicks.parquet") for name in ("train", "dev"))
    assert [
        clicks.assign(time=clicks["time"] / 1e6 - START).to_numpy().tolist()
        for clicks in (train, dev)
    ] == [[["u", "e", -5], ["u", "a", 30.5], ["", "c", 40]], [["v", "c", 100], ["u", "b", 120]]]
    train, dev = (pd.read_parquet(out / name / "articles.parquet") for name in ("train", "dev"))
    assert train["id"].tolist() == list("abce")
    assert dev["id"][dev["deleted"]].tolist() == ["gone"]
    assert (dev["url"][0], list(dev["tags"][0]), dev["draft"].any()) == ("/a", ["paywalled"], False)


def test_an_unused_column_that_names_impressions_is_asked_about(imported):
    table = events("u,a,0,,impression", "u,b,0,,click").rename(columns={"clicked": "event_name"})
    with pytest.raises(InputError, match="--clicked-column 'event_name'"):
        imported(table.drop(columns="impression"))


def test_a_reader_with_half_of_all_events_is_a_bot_even_among_few(imported):
    readers = ["bot"] * 40 + [f"u{number % 8}" for number in range(40)]
    rows = [
        f"{reader},{id_},{at},{at},{int(id_ == 'a')}"
        for at, reader in enumerate(readers)
        for id_ in "ab"
    ]
    assert "bot" not in set(imported(events(*rows)).rows["user"])
