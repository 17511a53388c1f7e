"""Which articles are served, with which text, and which of them are current."""

import pytest

from models.errors import InputError
from serving.registry import changes
from tests.serving.registry.toy_root import DAY, HOUR, LOGS, START, logs

MANY = [f"n{number}" for number in range(1200)]


def test_a_refresh_publishes_only_a_change_and_outlives_later_training(root):
    root.refresh(["last"])
    assert root.numbers() == [1]
    for _ in range(2):
        root.refresh({"today": "Today", "old": "Corrected"})
    assert (root.numbers(), root.current()) == ([1, 2], {"recent", "last", "today"})
    root.now += 10 * HOUR
    root.train(2, articles=logs({"old": 90, "newer": 0}, end=root.now))
    assert root.titles() == {id_: id_ for id_ in [*LOGS, "newer"]} | {
        "old": "Corrected",
        "today": "Today",
    }
    assert root.current() == {"last", "today", "newer"}


@pytest.mark.parametrize("empty", ["", "NULL", "0000-00-00 00:00:00", "1970-01-01"])
def test_an_empty_publication_time_marks_a_draft_even_in_the_only_row(root, empty):
    root.refresh_csv(f"id,title,published\ndraft,Draft,{empty}\n")
    root.refresh({"draft": "Edited"})
    root.train(2, articles=logs(LOGS | {"draft": 0}))
    assert set(root.titles()) == set(LOGS)
    root.refresh(["draft"], published=START)
    assert "draft" in root.current()
    root.refresh(["draft"], published=None)
    assert "draft" not in root.titles()


def test_no_event_publishes_a_draft_or_ends_an_embargo(empty_root):
    root, due = empty_root, START + 6 * HOUR
    shown = {"fast-clock": -7, "soon": 1, "draft": 1}
    published = {"fast-clock": START - HOUR, "soon": due}
    root.train(1, articles=logs(shown, published=published, draft=["draft"]))
    changes.refresh(root.registry, None)
    assert set(root.titles()) == {"fast-clock"}
    root.now = due
    changes.refresh(root.registry, None)
    assert root.current() == {"fast-clock", "soon"}


def test_the_newest_version_wins_by_either_route(root):
    root.refresh({"last": "Corrected"}, updated=20)
    root.refresh({"last": "Wrong"}, updated=10, deleted=True, published=None)
    root.train(2, articles=logs(titles={"last": "Wrong"}, updated={"last": 10}))
    assert root.titles()["last"] == "Corrected"
    root.train(3, articles=logs(titles={"last": "Newer"}, updated={"last": 30}))
    assert root.titles()["last"] == "Newer"
    root.refresh({"last": "By hand"})
    root.refresh({"last": "Yesterday's export"}, updated=(START - DAY) * 10**6)
    assert root.titles()["last"] == "By hand"


def test_an_empty_updated_is_older_than_any_edit_and_a_hand_edit_hides_no_deletion(root):
    root.refresh_csv("id,title,updated_at\nlast,Right,2023-11-14 10:00\n")
    root.refresh_csv("id,title,updated_at\nlast,Wrong,NULL\n")
    assert root.titles()["last"] == "Right"
    root.refresh({"last": "By hand"})
    root.refresh_csv("id,title,updated,published,deleted\nlast,Right,2023-11-14 10:00,,1\n")
    assert "last" not in root.titles()
    changes.restore(root.registry, ["last"])
    assert root.titles()["last"] == "By hand"


def test_a_flag_beside_the_publication_time_marks_drafts(root):
    root.refresh_csv("id,title,published,published_at\na,A,1,2023-11-14\nb,B,0,2023-11-14\n")
    assert set(root.titles()) == {*LOGS, "a"}
    with pytest.raises(InputError, match="line 2.*is a flag, not a time"):
        root.refresh_csv("id,title,published\na,A,1\nb,B,0\n")


def test_a_flag_column_changes_only_its_own_tag(root):
    root.refresh_csv("id,title,tags,paywalled\nlast,last,x|y,1\n")
    root.refresh_csv("id,title,paywalled,sponsored\nlast,last,0,1\n")
    assert root.registry.read().catalog.articles.loc["last", "tags"] == '["x", "y", "sponsored"]'


def test_logs_and_new_dates_cannot_empty_the_catalog_either(root):
    root.refresh(MANY[:100], published=START)
    with pytest.raises(InputError, match="withdraw 100 of the catalog's 104"):
        root.refresh(MANY[:100], published=START - 999 * DAY)
    root.train(2, articles=logs(titles=dict.fromkeys(MANY[:100]), deleted=MANY[:100]))
    assert (root.read("weights"), len(root.titles())) == (1, 104)
    assert "would withdraw 100" in root.registry.read().held_back["a"][0]


def test_a_table_changes_only_its_columns(root):
    root.refresh({"today": "Tday"}, category="sport", abstract="More", title_entities="[{}]")
    root.refresh_csv("id,title,abstract\ntoday,Today,\nnew,New,Text\n")
    served = root.registry.read().catalog.served(root.now).set_index("id")
    columns = ["title", "category", "abstract", "title_entities"]
    assert served.loc["today", columns].tolist() == ["Today", "sport", "", "[{}]"]
    assert served.loc["new", columns].tolist() == ["New", "", "Text", "[]"]


@pytest.mark.parametrize("null", ["NULL", r"\N", "None", "nan"])
def test_null_is_no_headline(root, null):
    root.refresh_csv(f"id,title\nlast,{null}\nnew,{null}\nother,Other\n")
    assert root.titles() == {id_: id_ for id_ in LOGS} | {"other": "Other"}


@pytest.mark.parametrize("never", ["1970-01-01 00:00:00", "0", "0001-01-01", "9999-12-31"])
def test_a_date_that_means_never_deletes_nothing(root, never):
    root.refresh_csv(f"id,title,deleted_at\nlast,last,{never}\nold,old,2020-01-31 10:00\n")
    assert set(root.titles()) == set(LOGS) - {"old"}


@pytest.mark.parametrize(
    ("known", "sent"),
    [("1000", "1000.0"), ("1000.0", "1000"), ("https://www.x.com/caf%C3%A9/", "http://x.com/café")],
)
def test_another_spelling_of_a_number_or_url_is_the_same_id(root, known, sent):
    root.refresh([known])
    root.refresh([sent, "other"], deleted=[True, False])
    assert set(root.titles()) == {*LOGS, "other"}


@pytest.mark.parametrize("sent", ["01000", "1e3", "LAST"])
def test_deleting_an_unknown_id_that_looks_like_a_known_one_is_refused(root, sent):
    root.refresh(["1000"])
    with pytest.raises(InputError, match=f"{sent} is marked as deleted.*it has (1000|last)"):
        root.refresh([sent], deleted=True)
    root.refresh([sent], deleted=True, force=True)
    assert set(root.titles()) == {*LOGS, "1000"}


@pytest.mark.parametrize("objection", [None, "it is worse."])
def test_a_deletion_in_the_logs_holds_until_restored(root, objection):
    root.refresh(["listed"])
    deleting = logs(titles={"listed": None}, deleted=["listed"])
    root.train(2, articles=deleting, objection=objection)
    root.refresh(["listed"], deleted=False)
    assert "listed" not in root.titles()
    changes.restore(root.registry, ["listed"])
    root.train(3, articles=deleting)
    assert "listed" in root.titles()
    root.now += DAY
    root.train(4, articles=logs(end=root.now, titles={"listed": None}, deleted=["listed"]))
    assert "listed" not in root.titles()


def test_training_on_old_logs_or_with_other_settings_leaves_other_models_alone(empty_root):
    root = empty_root
    root.train(1, shortlist=100)
    last_year = logs({"last": 1, "stale": 0}, START - 365 * DAY, titles={"last": "Stale"})
    root.train(1, "b", last_year)
    root.train(1, "c", current_hours=500, keep_days=1)
    root.refresh(["today"])
    assert (root.current("a"), root.titles("a")["last"]) == ({"recent", "last", "today"}, "last")
    assert root.current("c") == {"old", "recent", "last", "today"}


def test_articles_age_out_as_news_arrives_and_an_edit_is_not_news(root):
    for hours, id_, current in [(10, "x", {"last", "x"}), (50, "y", {"x", "y"})]:
        root.now = START + hours * HOUR
        root.refresh([id_])
        assert root.current() == current
    root.now += 5 * DAY
    root.refresh({"old": "Only an edit"})
    assert (root.current(), set(root.titles())) == ({"x", "y"}, {*LOGS, "x", "y"})


def test_after_a_pause_the_pool_still_fills_a_shortlist(root):
    root.now += 72 * HOUR
    root.refresh(["today"])
    assert root.current() == {"today", "last"}
    changes.withdraw(root.registry, ["today"])
    assert root.current() == {"last", "recent"}


def test_a_publication_time_counts_instead_of_showings(empty_root):
    hours = {"old": 30, "recent": 900, "last": 5, "history": 52}
    empty_root.train(1, articles=logs(published={k: START - h * HOUR for k, h in hours.items()}))
    assert empty_root.current() == {"old", "last", "history"}


@pytest.mark.parametrize("dated", [True, False])
def test_the_whole_archive_every_night_stays_out_of_the_versions(empty_root, dated):
    root, times = empty_root, dict.fromkeys(MANY, START - 400 * DAY)
    for night in range(4):
        root.now = START + night * 20 * DAY
        times[f"day{night}"] = root.now
        if night:
            root.refresh(list(times), **{"published": list(times.values())} if dated else {})
        titles = dict.fromkeys(times) | {f"day{night}": "News"}
        table = logs({f"day{night}": 0}, root.now, titles, published=times if dated else {})
        root.train(night, articles=table)
    assert set(root.titles()) == {"day2", "day3"}


def test_what_nothing_lists_any_more_leaves_the_database(root):
    root.refresh(["once"])
    root.now += 40 * DAY
    root.train(2, articles=logs({"newer": 0}, root.now))
    assert list(root.registry.read().catalog.articles.index) == ["newer"]


def test_a_refresh_that_doubles_the_catalog_or_empties_it_needs_force(root):
    with pytest.raises(InputError, match="from 4 articles to 1,204.*--force"):
        root.refresh(MANY)
    assert root.numbers() == [1]
    root.refresh(MANY, force=True)
    for columns in ({"deleted": True}, {"published": None}, {"published": START + DAY}):
        with pytest.raises(InputError, match="withdraw 241 of the catalog's 1,204.*--force"):
            root.refresh(MANY[:241], **columns)
    root.refresh(MANY[:240], deleted=True)
    assert len(root.titles()) == 964


def test_undo_reverts_the_last_refresh_and_nothing_else(root):
    root.refresh({"kept": "Kept"})
    for _ in range(2):
        root.refresh(
            {"new": "New", "logged": "Wrong", "last": "Wrong", "old": None, "recent": None},
            deleted=[False, False, False, True, True],
        )
    changes.withdraw(root.registry, ["recent", "history"])
    root.train(2, articles=logs(LOGS | {"logged": 0}))
    changes.undo(root.registry)
    assert root.titles() == {"kept": "Kept", "last": "last", "old": "old", "logged": "logged"}
    with pytest.raises(InputError, match="no refresh to undo"):
        changes.undo(root.registry)


def test_the_demo_and_a_users_data_never_mix(empty_root):
    root, demo = empty_root, logs({"last": 0, "demo": 0})
    for model in "ab":
        root.train(9, model, demo, demo=True)
    root.refresh(["trial"])
    changes.withdraw(root.registry, ["last"])
    root.train(1)
    for model in "ac":
        root.train(8, model, demo, demo=True)
    assert (root.read("weights"), set(root.titles())) == (1, set(LOGS))
    assert (set(root.titles("b")), root.numbers("c")) == ({"demo", "trial"}, [])
    with pytest.raises(InputError, match="no earlier weights"):
        changes.rollback(root.registry)
