import os
import shutil
from pathlib import Path

import grpc
import pytest

from benchmarks.server_process import Server, running_server
from components.data.mind import read_news


@pytest.fixture(scope="session")
def stand_in(export_of, tmp_path_factory):
    """The stand-in server, with version 1 of sfi and of popularity."""
    folder = tmp_path_factory.mktemp("stand_in")
    entries = []
    for name in ("sfi", "popularity"):
        shutil.copytree(export_of(name), folder / name / "1")
        entries.append(f'config {{ name: "{name}" base_path: "{folder / name}" }}')
    (folder / "models.config").write_text(f"model_config_list {{ {' '.join(entries)} }}")
    with running_server(folder / "log", f"--model_config_file={folder}/models.config") as server:
        yield server


@pytest.fixture(scope="session")
def server(request):
    """The server that the contract is checked against: see docs/serving.md."""
    if "CONTRACT_GRPC" in os.environ:
        return Server(os.environ["CONTRACT_GRPC"], os.environ["CONTRACT_REST"])
    return request.getfixturevalue("stand_in")


@pytest.fixture(scope="session")
def served_articles(request):
    if "CONTRACT_GRPC" in os.environ:
        return read_news(Path(os.environ["CONTRACT_NEWS"]))
    return request.getfixturevalue("articles")


@pytest.fixture(scope="session")
def served_ids(served_articles):
    return served_articles["id"].tolist()


@pytest.fixture(scope="session")
def channel(server):
    with grpc.insecure_channel(server.grpc, [("grpc.max_receive_message_length", -1)]) as channel:
        yield channel
