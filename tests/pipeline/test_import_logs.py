"""From a Russian newsroom's clicks to a served recommendation, by its own commands."""

import json
import shlex
import sys

import pandas as pd
import pytest
import yaml

import pipeline.release
import pipeline.run
from benchmarks.newsroom import TOPICS, newsroom
from benchmarks.server_process import running_server
from serving.client import Article, Client
from tests.commands import run
from tests.encoders import write_sentence_piece_encoder

COLUMNS = ["--id-column=номер", "--title-column=заголовок", "--published-column=опубликовано"]
NAMES = {"article_id": "Номер", "title": "Заголовок", "published": "Опубликовано"}


def export(table, path):
    """As a Russian spreadsheet saves it."""
    table.rename(columns=NAMES).to_csv(path, sep=";", encoding="utf-8-sig", index=False)


def test_clicks_in_russian_become_a_served_recommendation(tmp_path, monkeypatch, capsys):
    def call(command, *flags):
        """In this process, which has TensorFlow loaded already."""
        monkeypatch.setattr(sys, "argv", [command.__name__, *flags])
        assert not command.main()

    monkeypatch.chdir(tmp_path)
    events, articles = newsroom(1200, readers=100, articles=240, days=6, taste=0.9)
    export(events, tmp_path / "клики.csv")
    export(articles, tmp_path / "статьи.csv")
    files = ["--events=клики.csv", "--articles=статьи.csv", "--out=my logs"]
    flags = [*files, *COLUMNS, "--article-column=номер", "--dev-days=1.5"]
    printed = run(tmp_path, "-m", "pipeline.import_logs", *flags).stdout

    # Whole words, since random weights give the parts of a word no meaning.
    write_sentence_piece_encoder(tmp_path / "encoder", articles["title"], model_type="word")
    config = {
        "text": {"pretrained": "encoder", "buckets": 50},
        "models": {"similarity": {}},
    }
    (tmp_path / "pipeline_config.yaml").write_text(yaml.safe_dump(config))
    call(
        pipeline.run,
        *shlex.split(printed.split("Train with: python -m pipeline.run --models live")[1]),
    )
    assert "sampled" in capsys.readouterr().out
    results = tmp_path / "runs" / "results"
    metrics = json.loads((results / "metrics.json").read_text())
    assert metrics["similarity"]["dev"]["auc"] > 0.7
    assert metrics["similarity"]["dev"]["sampled"] is True
    assert metrics["popularity"]["dev"]["auc"] == pytest.approx(0.5, abs=1e-12)
    assert "sampled negatives" in (results / "report.html").read_text(encoding="utf-8")

    newest = articles["published"].max()
    added = {
        "article_id": ["новость 01", "архив 01"],
        "title": " ".join(TOPICS["спорт"].split()[:2]),
        "category": "спорт",
    }
    added = pd.DataFrame(added | {"published": [newest, newest - pd.Timedelta(days=900)]})
    export(pd.concat([articles, added]), tmp_path / "статьи.csv")
    call(pipeline.release, "refresh", "--news=статьи.csv", *COLUMNS)

    sport = articles[articles["category"] == "спорт"].set_index("article_id")
    history = list(sport.index[:8])
    flags = ["--model_name=similarity", f"--model_base_path={tmp_path}/runs/serving/similarity"]
    with (
        running_server(tmp_path / "log", *flags) as server,
        Client(server.grpc, "similarity", timeout=60) as client,
    ):
        recommended = [each.id for each in client.recommend(history)]
        sent = Article("сводка 02", TOPICS["погода"])
        ranked = client.rank(history, ["сводка 02", "архив 01"], articles=[sent])
        explained = client.explain(["статья 0"], ["006"])

    current = sport.index[sport["published"] >= newest - pd.Timedelta(hours=49)]
    assert "новость 01" in recommended
    assert len(set(recommended) & set(current)) >= 7
    assert [(each.id, each.known) for each in ranked] == [("сводка 02", True), ("архив 01", False)]
    assert {click.id for click in explained[0].because} == {"статья 0"}
