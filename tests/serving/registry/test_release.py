"""The rules of publishing, on toy exports: a file of weights and a file of articles."""

import json
import shutil
import time
from types import SimpleNamespace

import pandas as pd
import pytest

from components.data.catalog import catalog_of
from components.data.own_logs.fresh_articles import read_any_articles
from components.data.own_logs.settings import TableFormat
from components.pusher.release import changes
from components.pusher.release.shelf import Shelf
from components.pusher.release.status import show_status
from components.pusher.release.versions import KEPT_VERSIONS
from components.pusher.settings import PushSettings
from components.pusher.step import pusher
from models.errors import InputError
from models.settings import ARTICLE_COLUMNS
from serving.settings import ServingSettings

HOUR = 3600
# Each article's hours before the end of the logs.
LOGS = {"old": 100, "recent": 40, "last": 0, "history": None}
LOGS_END = 1_573_000_000


def news(**titles):
    frame = pd.DataFrame({"id": list(titles), "title": list(titles.values())}, dtype=str)
    return frame.assign(**dict.fromkeys(set(ARTICLE_COLUMNS) - set(frame), ""))[[*ARTICLE_COLUMNS]]


def dated(**hours_before_the_logs_end):
    hours = pd.Series(hours_before_the_logs_end.values(), dtype="Int64")
    articles = news(**{id_: id_ for id_ in hours_before_the_logs_end})
    return articles.assign(published=LOGS_END - hours * HOUR)


def write_articles(folder, articles):
    entries = {row.id: [row.title, row.current] for row in articles.itertuples()}
    (folder / "articles").write_text(json.dumps(entries))


def restock(source, catalog, folder):
    shutil.copytree(source, folder)
    write_articles(folder, catalog.served)


class Root:
    def __init__(self, folder, monkeypatch):
        self.folder, self.shelf, self.patch = folder, Shelf(folder), monkeypatch.setattr
        validation = SimpleNamespace(summary=SimpleNamespace(impressions=9))
        self.patch(
            "components.pusher.step.Fitted", lambda _: SimpleNamespace(validation=validation)
        )
        self.patch("components.pusher.release.shelf._restock", restock)
        self.patch(
            "components.pusher.comparison.validation_auc",
            lambda model, *_: float((model / "weights").read_text()),
        )

    def train(self, auc, model="a", logs=LOGS, published=None, demo=False, refit=False, **settings):
        table = dated(**dict.fromkeys(logs) | (published or {}))
        table["last_shown"] = dated(**logs)["published"]
        self.patch("components.data.catalog.merge_articles", lambda _: table)
        articles = catalog_of([], 48)
        export = self.folder / "exports" / f"{auc}-{'-'.join(logs)}"
        (export / "model").mkdir(parents=True, exist_ok=True)
        (export / "model/weights").write_text(str(auc))
        write_articles(export / "model", articles)
        pusher(
            name=model,
            export=export,
            trained=self.folder / str(auc),
            transformed=self.folder,
            splits=[],
            demo=demo,
            serving=ServingSettings(current_hours=48, keep_days=60, shortlist=2),
            settings=PushSettings(**settings),
            root=self.folder,
            refit=refit,
        )
        self.shelf.catch_up(self.shelf.catalog())
        shutil.rmtree(export)

    def numbers(self, model="a"):
        return sorted(int(folder.name) for folder in self.folder.glob(f"serving/{model}/[0-9]*"))

    def read(self, file, model="a"):
        """What a server would load."""
        folder = self.folder / "serving" / model / str(self.numbers(model)[-1])
        return json.loads((folder / file).read_text())

    def current(self):
        return {id_ for id_, (_, current) in self.read("articles").items() if current}


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = Root(tmp_path, monkeypatch)
    root.train(0.6)
    return root


def test_a_worse_model_is_held_back_with_its_reason_until_forced(root, capsys):
    root.train(0.6)
    root.train(0.5, logs={"other": 0})
    assert (root.numbers(), root.current()) == ([1], {"recent", "last"})
    capsys.readouterr()
    show_status(root.shelf, None)
    assert "0.5000 against 0.6000" in capsys.readouterr().out
    root.train(0.598)
    assert root.read("weights") == 0.598
    assert root.shelf.held_back("a") is None
    root.train(0.5, force=True)
    assert (root.numbers(), root.read("weights")) == ([1, 2, 3], 0.5)


def test_a_refitted_model_does_not_win_on_what_it_learned(root):
    root.train(0.9, refit=True)
    assert "cannot be compared" in root.shelf.held_back("a")["why"]
    root.train(0.9, refit=True, force=True)
    root.train(0.7)
    assert root.read("weights") == 0.9
    assert "being refitted, may have learned" in root.shelf.held_back("a")["why"]


def test_a_refresh_publishes_only_a_change_and_outlives_later_training(root):
    changes.refresh(root.shelf, news(last="last"))
    assert root.numbers() == [1]
    for _ in range(2):
        changes.refresh(root.shelf, news(today="Today", old="Corrected"))
    assert (root.numbers(), root.current()) == ([1, 2], {"recent", "last", "today"})
    root.train(0.7, logs={"old": 90, "newer": 0})
    assert root.read("articles") == {
        "history": ["history", False],
        "recent": ["recent", False],
        "last": ["last", True],
        "newer": ["newer", True],
        "old": ["Corrected", False],
        "today": ["Today", True],
    }


def test_articles_age_out_as_news_arrives_and_stay_as_history(root):
    start = time.time()
    for hours, id_, current in [(10, "x", {"last", "x"}), (50, "y", {"x", "y"})]:
        root.patch("time.time", lambda hours=hours: start + hours * HOUR)
        changes.refresh(root.shelf, news(**{id_: id_}))
        assert root.current() == current
    root.patch("time.time", lambda: start + 999 * HOUR)
    changes.refresh(root.shelf, news(y="Only an edit"))
    root.train(0.7)
    assert root.current() == {"x", "y"}
    assert set(root.read("articles")) == {*LOGS, "x", "y"}


def test_after_a_pause_the_pool_still_fills_a_shortlist(root):
    later = time.time() + 72 * HOUR
    root.patch("time.time", lambda: later)
    changes.refresh(root.shelf, news(today="Today"))
    assert root.current() == {"today", "last"}
    changes.withdraw(root.shelf, ["today"])
    assert root.current() == {"last", "recent"}
    changes.withdraw(root.shelf, ["last"])
    assert root.current() == {"recent"}


def test_what_the_latest_logs_lack_leaves_after_keep_days(root):
    start = time.time()
    changes.refresh(root.shelf, news(once="Once", again="Again"))
    for days, kept in [(50, {*LOGS, "once"}), (70, set()), (500, set())]:
        root.patch("time.time", lambda days=days: start + days * 24 * HOUR)
        root.train(0.7, logs={"newer": 0})
        changes.refresh(root.shelf, news(again="Again"))
        assert set(root.read("articles")) == {"newer", "again", *kept}


def test_a_table_changes_only_its_columns_and_withdraws_what_it_deletes(root, tmp_path):
    def refresh(table):
        (tmp_path / "table.csv").write_text(table)
        changes.refresh(root.shelf, read_any_articles(tmp_path / "table.csv", TableFormat()), "a")
        return root.shelf.catalog().served.set_index("id")

    root.train(0.6, model="b")
    whole = news(today="Tday").assign(category="sport", abstract="More", title_entities="[{}]")
    changes.refresh(root.shelf, whole)
    served = refresh("id,title,abstract\ntoday,Today,\nnew,New,Text\n")
    columns = ["title", "category", "abstract", "title_entities"]
    assert served.loc["today", columns].tolist() == ["Today", "sport", "", "[{}]"]
    assert served.loc["new", columns].tolist() == ["New", "", "Text", "[]"]
    assert "last" not in refresh("id,title,deleted\nlast,,true\nnever,Never,1\n").index
    assert root.shelf.catalog().withdrawn == ("last", "never")
    assert "last" not in root.read("articles", "b")


@pytest.mark.parametrize(
    ("cell", "deleted"),
    [("Y", True), ("2020-01-31", True), ("1580000000", True), ("no", False), ("NULL", False)]
    + [(date, False) for date in ("0000-00-00", "0000-00-00 00:00:00", "9999-12-31", "2099-01-01")],
)
def test_an_article_is_deleted_by_a_flag_or_a_time_that_has_passed(tmp_path, cell, deleted):
    (tmp_path / "table.csv").write_text(f"id,title,deleted_at\na,A,{cell}\nb,B,\n")
    articles = read_any_articles(tmp_path / "table.csv", TableFormat())
    assert articles["deleted"].tolist() == [deleted, False]


def test_an_unknown_word_deletes_nothing(tmp_path):
    (tmp_path / "table.csv").write_text("id,title,deleted\na,A,0\nb,B,non\n")
    with pytest.raises(InputError, match="line 3.*neither true, false nor a time"):
        read_any_articles(tmp_path / "table.csv", TableFormat())


def test_the_demo_never_replaces_a_users_model_even_without_a_catalog(root):
    shutil.rmtree(root.folder / "release")
    root.patch("components.pusher.release.shelf.Shelf.catch_up", lambda *_: None)
    root.train(0.9, demo=True)
    assert root.numbers() == [1]


def test_demo_weights_never_get_a_users_articles(tmp_path, monkeypatch, capsys):
    root = Root(tmp_path, monkeypatch)
    for auc in (0.8, 0.9):
        root.train(auc, logs={"demo": 0}, demo=True)
    root.train(0.6, model="b")
    assert "a stays at version 2: it was trained on demo data" in capsys.readouterr().out
    show_status(root.shelf, "a")
    assert "keeps the demo's articles" in capsys.readouterr().out
    changes.refresh(root.shelf, news(today="Today"))
    with pytest.raises(InputError, match="no earlier weights"):
        changes.rollback(root.shelf, "a")
    assert (root.numbers(), set(root.read("articles"))) == ([1, 2], {"demo"})


def test_publication_times_decide_what_is_current(tmp_path, monkeypatch):
    root = Root(tmp_path, monkeypatch)
    published = {"old": 30, "recent": 900, "last": 5, "history": 52}
    root.train(0.6, published=published)
    assert root.current() == {"old", "last", "history"}
    changes.refresh(root.shelf, dated(**published))
    assert root.numbers() == [1]

    changes.refresh(root.shelf, dated(archive=5000, next_day=-24, old=700))
    changes.refresh(root.shelf, news(archive="An undated edit"))
    assert root.current() == {"last", "history", "next_day"}
    root.train(0.7, logs={"archive": 0, "newer": 0})
    assert root.current() == {"last", "newer", "next_day"}
    assert root.read("articles")["archive"] == ["An undated edit", False]


def test_a_new_article_that_alone_has_no_date_is_a_draft(root, capsys):
    changes.refresh(root.shelf, dated(today=-1, draft=None, last=None))
    assert set(root.read("articles")) == {*LOGS, "today"}
    assert "drafts, since they have no publication time: draft." in capsys.readouterr().out
    changes.refresh(root.shelf, dated(draft=-2))
    assert "draft" in root.current()


def test_an_article_dated_in_the_future_waits_for_its_time(root, capsys):
    due = int(time.time()) + 100 * HOUR
    changes.refresh(root.shelf, news(embargoed="Soon").assign(published=due))
    assert root.current() == {"recent", "last"}
    assert "future, so current only after a later refresh: embargoed" in capsys.readouterr().out
    root.patch("time.time", lambda: due + HOUR)
    changes.refresh(root.shelf, news(old="old"))
    assert root.current() == {"embargoed", "last"}


def test_a_withdrawal_reaches_every_model_and_holds_until_restored(root):
    root.train(0.6, model="b")
    changes.withdraw(root.shelf, ["last"], model="a")
    assert "last" not in root.read("articles", "b")
    for change in (
        lambda: root.train(0.7),
        lambda: root.train(0.8, logs=LOGS | {"newer": 0}),
        lambda: changes.refresh(root.shelf, news(last="Again")),
        lambda: changes.rollback(root.shelf),
    ):
        change()
        assert "last" not in root.read("articles")
    changes.restore(root.shelf, ["last"])
    assert root.read("articles")["last"] == ["Again", True]


def test_an_unknown_id_is_withdrawn_only_by_force(root):
    with pytest.raises(InputError, match="has no soon"):
        changes.withdraw(root.shelf, ["last", "soon"])
    assert root.numbers() == [1]
    changes.withdraw(root.shelf, ["soon"], force=True)
    changes.refresh(root.shelf, news(soon="Soon"))
    assert set(root.read("articles")) == set(LOGS)


def test_a_refresh_of_one_model_reaches_the_others_with_the_next_change(root):
    root.train(0.6, model="b")
    changes.refresh(root.shelf, news(today="Today"), model="a")
    show_status(root.shelf, None)
    assert (root.numbers("a"), root.numbers("b")) == ([1, 2], [1])
    changes.withdraw(root.shelf, ["old"])
    assert root.read("articles", "b") == root.read("articles", "a")


def test_rollback_survives_pruning_and_a_rerun(root):
    root.train(0.7)
    root.train(0.8)
    for day in range(6):
        changes.refresh(root.shelf, news(**{f"day{day}": "News"}))
    assert root.numbers() == [1, 2, *range(10 - KEPT_VERSIONS, 10)]
    for weights in (0.7, 0.6):
        changes.rollback(root.shelf, "a")
        assert root.read("weights") == weights
        assert "day5" in root.read("articles")
    with pytest.raises(InputError, match="no earlier weights"):
        changes.rollback(root.shelf)
    root.train(0.8)
    assert (root.numbers()[-1], root.read("weights")) == (11, 0.6)
    root.train(0.8, force=True)
    assert root.read("weights") == 0.8


def test_the_demo_and_a_users_data_never_mix(tmp_path, monkeypatch):
    root = Root(tmp_path, monkeypatch)
    root.train(0.9, logs={"last": 0, "demo": 0}, demo=True)
    changes.refresh(root.shelf, news(trial="A trial"))
    changes.withdraw(root.shelf, ["last"])
    root.train(0.6)
    for model in "ab":
        root.train(0.99, model, logs={"demo": 0}, demo=True, force=True)
    assert (root.read("weights"), set(root.read("articles"))) == (0.6, set(LOGS))
    assert root.numbers("b") == []
    with pytest.raises(InputError, match="no earlier weights"):
        changes.rollback(root.shelf)


def test_what_a_crash_left_unpublished_is_shown_and_then_published(root, capsys):
    root.train(0.6, model="b")

    def crash_on_a(source, catalog, folder):
        restock(source, catalog, folder)
        if folder.parent.name == "a":
            raise OSError("crash")

    root.patch("components.pusher.release.shelf._restock", crash_on_a)
    with pytest.raises(OSError, match="crash"):
        changes.withdraw(root.shelf, ["last"])
    assert (root.numbers("a"), root.numbers("b")) == ([1], [1, 2])
    (root.folder / "serving/a/.publishing").mkdir()  # As SIGKILL leaves it.
    root.patch("components.pusher.release.shelf._restock", restock)
    show_status(root.shelf, "a")
    assert "did not finish" in capsys.readouterr().out
    assert root.numbers("a") == [1]
    changes.withdraw(root.shelf, ["last"])
    assert "last" not in root.read("articles")
    assert {path.name for path in root.folder.glob("serving/a/*")} == {"1", "2"}


def test_changes_made_during_the_comparison_are_kept(root):
    root.train(0.7)

    def meanwhile(change):
        pending = [change]

        def auc(*_):
            while pending:
                pending.pop()()
            return 0.5

        root.patch("components.pusher.comparison.validation_auc", auc)

    meanwhile(lambda: changes.withdraw(root.shelf, ["last"]))
    root.train(0.8)
    assert (root.read("weights"), root.current()) == (0.8, {"recent"})
    meanwhile(lambda: changes.rollback(root.shelf))
    root.train(0.9)
    assert root.read("weights") == 0.7


def test_a_broken_folder_is_shown_and_the_next_version_goes_above_it(root, capsys):
    (root.folder / "serving/a/7").mkdir()
    show_status(root.shelf, None)
    assert f"in the way   {root.folder / 'serving/a/7'}" in capsys.readouterr().out
    changes.withdraw(root.shelf, ["old"])
    assert (root.numbers(), root.read("weights")) == ([1, 7, 8], 0.6)


def test_a_wrong_root_or_model_is_named(root, tmp_path):
    with pytest.raises(InputError, match="Nothing is served"):
        changes.rollback(Shelf(tmp_path / "absent"))
    assert not (tmp_path / "absent").exists()
    with pytest.raises(InputError, match="b is not served .* These are: a"):
        changes.rollback(root.shelf, "b")


def test_lost_and_damaged_records_are_named(root):
    shutil.rmtree(root.folder / "release")
    with pytest.raises(InputError, match="release has no catalog"):
        changes.rollback(root.shelf)
    (root.folder / "serving/a/1/assets.extra/release.json").write_text("{")
    with pytest.raises(InputError, match="release.json is damaged"):
        changes.rollback(root.shelf)
