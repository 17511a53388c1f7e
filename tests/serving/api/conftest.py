"""The API over a toy root and a toy model, on SQLite and on PostgreSQL."""

import os
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from benchmarks.postgresql import PostgreSQL, find_programs
from models.features.live.signals import SIGNALS
from models.features.live.trending import trending_scores
from serving.api.access import Keys
from serving.api.app import create_app
from serving.api.relocation import use_postgresql
from serving.api.service import Service
from serving.api.settings import ServiceSettings
from tests.serving.registry.toy_root import HOUR, START, ToyRoot, logs

KEY, SITE_KEY = "the-full-key", "the-site-key"
CATEGORIES = ["Sport", "Sport", "Sport", "Money", "Arts"]
IDS = [f"n{number}" for number in range(40)]  # newest first


def iso(seconds):
    return pd.Timestamp(seconds, unit="s", tz="UTC").isoformat()


class ToyModel:
    """Scores as `trending` does, and keeps what it was asked."""

    version, signatures = 1, ("rank_shortlist", "rank_list")

    def __init__(self):
        self.calls, self.before_call = [], lambda: None

    def poll(self):
        pass

    def call(self, signature, inputs):
        self.before_call()
        self.calls.append((signature, inputs))
        counts = [len(each.split()) for each in inputs["candidates"]]
        scores = np.zeros((len(counts), max(counts)), np.float32)
        for row, sent in enumerate(inputs.get("signals", ())):
            signals = np.frombuffer(sent, "<f4").reshape(-1, len(SIGNALS))
            scores[row, : counts[row]] = trending_scores(signals)
        return {"scores": scores, "error": [b""] * len(counts)}


class Api:
    """One replica."""

    def __init__(self, client, service):
        self.client, self.service = client, service

    def post(self, path, status=200, **body):
        response = self.client.request(
            "PUT" if path == "pins" else "POST", f"/v1/{path}", json=body
        )
        assert response.status_code == status, response.text
        return response.json()

    def ids(self, path="recommend", **body):
        return [item["id"] for item in self.post(path, **body)["items"]]

    def click(self, article, readers, **fields):
        events = [
            {"user": reader, "article": article, "kind": "click"} | fields for reader in readers
        ]
        self.post("events", events=events)

    def run(self, work):
        """Do now what the background work would do within a second."""
        return self.client.portal.call(work)


@pytest.fixture(scope="session")
def postgresql():
    if not find_programs():
        assert not os.environ.get("CI"), "CI has to install PostgreSQL"
        pytest.skip("PostgreSQL is not installed")
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def root(request, tmp_path, monkeypatch):
    root = ToyRoot(tmp_path, monkeypatch)
    published = {id_: START - (number + 25) * HOUR for number, id_ in enumerate(IDS)}
    articles = logs(dict.fromkeys(IDS, 0), published=published)
    root.train(1, articles=articles.assign(category=CATEGORIES * 8), shortlist=20)
    monkeypatch.setenv("PGPASSWORD", "")
    if request.param == "postgresql":
        use_postgresql(tmp_path, request.getfixturevalue("postgresql").new_database())
    return root


@pytest.fixture
def model(monkeypatch):
    model = ToyModel()
    monkeypatch.setattr("serving.api.service.LocalModel", lambda *_: model)
    return model


@pytest.fixture
def start(root, model):
    """Starts another replica."""
    with ExitStack() as stack:

        def start(**settings):
            settings = {"shares": {"a": 1}, "publish_seconds": 0, "timeout": 20} | settings
            service = Service(ServiceSettings(root.folder, **settings), lambda: root.now)
            client = TestClient(create_app(service, Keys(KEY, SITE_KEY)))
            client.headers["Authorization"] = f"Bearer {KEY}"
            return Api(stack.enter_context(client), service)

        yield start


@pytest.fixture
def api(start):
    return start()


def eventually(condition):
    """Wait for background work."""
    for _ in range(1800):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It did not happen.")
