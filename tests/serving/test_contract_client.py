"""The client, as a class and as a command, against the same server as the rest of the contract."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.server_process import PROJECT
from serving.client import Article, Client, RequestError
from serving.settings import MAX_CANDIDATES

MODEL = os.environ.get("CONTRACT_MODELS", "sfi").split(",")[0]


@pytest.fixture(scope="module")
def client(server):
    with Client(server.grpc, MODEL, timeout=60) as client:
        yield client


@pytest.fixture
def command(server):
    def command(name, *flags):
        line = [sys.executable, "-m", "serving.client", name, "--timeout=60"]
        line += [f"--address={server.grpc}", f"--model={MODEL}", *flags]
        return subprocess.run(line, cwd=PROJECT, capture_output=True, text=True)

    return command


def test_rank_puts_the_best_first_and_the_unknown_last(client, served_ids):
    history, candidates = served_ids[:4], served_ids[4:9]
    *known, unknown = client.rank(history, ["unheard-of", *candidates])
    assert (unknown.id, unknown.known, unknown.score) == ("unheard-of", False, None)
    alone = {name: client.rank(history, [name])[0].score for name in candidates}
    assert {ranked.id: ranked.score for ranked in known} == pytest.approx(alone, abs=1e-4)
    assert known == sorted(known, key=lambda ranked: -ranked.score)
    assert client.rank(history, []) == []


def test_rank_takes_fresh_articles(client, served_articles, served_ids):
    columns = served_articles.iloc[5][list(Article.__dataclass_fields__)]
    fresh = Article(**columns.to_dict() | {"id": "fresh"})
    first, second = client.rank(served_ids[:4], ["fresh", served_ids[5]], articles=[fresh])
    assert first.score == pytest.approx(second.score, abs=1e-4)


def test_explain_names_the_clicks(client, served_articles, served_ids):
    titles = dict(zip(served_ids, served_articles["title"], strict=True))
    # An article is as like itself as can be, so even an untrained gate lets it through.
    (explained,) = client.explain(served_ids[:4], served_ids[1:2])
    assert explained.title == titles[served_ids[1]]
    assert explained.because
    assert all(click.title == titles[click.id] for click in explained.because)
    assert client.explain([], served_ids[1:2])[0].because == ()


def test_a_broken_limit_and_an_unknown_category_or_model_are_raised(client, server, served_ids):
    with pytest.raises(RequestError, match="5,?000"):
        client.rank([], served_ids[:1] * (MAX_CANDIDATES + 1))
    with pytest.raises(RequestError, match="`category` matches no article"):
        client.recommend([], category="no such category")
    with Client(server.grpc, "other") as other, pytest.raises(RequestError, match="named 'other'"):
        other.recommend([])


def test_the_command_ranks_quietly(command, client, served_ids):
    history, candidates = served_ids[:3], [*served_ids[3:6], "unheard-of"]
    ran = command("rank", "--history", " ".join(history), "--candidates", *candidates)
    assert (ran.returncode, ran.stderr) == (0, "")
    lines = ran.stdout.splitlines()
    assert [line.split()[1] for line in lines] == [r.id for r in client.rank(history, candidates)]
    assert "unknown" in lines[-1]


def test_the_command_explains_and_recommends(command, client, served_articles, served_ids):
    ran = command("explain", "--history", f"typo,{served_ids[1]}", "--candidates", served_ids[1])
    assert ran.stderr == "Left out of the history, as unknown or withdrawn: typo\n"
    assert f'because you read "{served_articles["title"].iloc[1]}"' in ran.stdout
    listed = json.loads(command("recommend", "--json").stdout)
    assert listed
    assert [(r["id"], r["title"]) for r in listed] == [
        (r.id, r.title) for r in client.recommend([])
    ]


def test_the_command_sends_articles_and_says_when_it_knows_none(command, tmp_path):
    (tmp_path / "fresh.json").write_text('[{"id": "story 7", "title": "Rain at last"}]')
    for named in ([], ["--candidates", "story 7"]):
        ran = command("rank", f"--articles={tmp_path}/fresh.json", *named)
        assert (ran.returncode, ran.stdout.split()[:3]) == (0, ["1", "story", "7"])
    ran = command("rank", "--candidates", "fresh")
    assert ran.returncode == 2
    assert "none of these candidates" in ran.stderr
