"""Downloads from a local server that answers as the Hugging Face hub does."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from components.data.text.pretrained import pretrained_source, pretrained_version
from components.data.text.settings import TextSettings
from models.errors import InputError

OLD, NEW = "a" * 40, "b" * 40
COMMITS = {"main": NEW, "v1": OLD, NEW: NEW, OLD: OLD}
NEEDED = {"config.json", "model.safetensors", "modules.json", "2_Dense/model.safetensors"}
FILES = {*NEEDED, "pytorch_model.bin", "onnx/vocab.txt"}


class Hub(BaseHTTPRequestHandler):
    """Serves `org/model`. Each file holds its commit and its name."""

    def do_GET(self):
        self.server.requests += 1
        path = self.path.partition("?")[0].partition("/org/model")[2] or "/revision/main"
        _, kind, revision, *name = path.split("/", 3)
        commit = COMMITS.get(revision)
        if not commit:
            return self.reply(404, "", {"X-Error-Code": "RevisionNotFound"})
        if kind == "revision":
            return self.reply(200, json.dumps({"id": "org/model", "sha": commit}))
        if kind == "tree":
            entries = [{"path": file, "size": len(commit + file)} for file in FILES]
            return self.reply(200, json.dumps([{"type": "file", "oid": "0", **e} for e in entries]))
        if name[0] not in FILES:
            return self.reply(404, "", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        text = commit + name[0]
        etag = hashlib.sha1(text.encode()).hexdigest()
        return self.reply(200, text, {"X-Repo-Commit": commit, "ETag": etag})

    do_HEAD = do_GET

    def reply(self, status, text, headers=()):
        self.send_response(status)
        for header in {"Content-Length": len(text), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode() if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, url = 0, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download(name="org/model"):
    return pretrained_source(TextSettings(pretrained=name))


def files(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*.*")}


def test_the_needed_files_are_downloaded_once(hub):
    assert files(folder := download()) == NEEDED
    before = hub.requests
    assert download() == folder and hub.requests == before


def test_a_revision_is_pinned_by_tag_or_commit(hub):
    names = ["org/model", "org/model@v1", f"org/model@{OLD}"]
    assert [(download(name) / "config.json").read_text()[:40] for name in names] == [NEW, OLD, OLD]
    new, tag, commit = (pretrained_version(TextSettings(pretrained=name)) for name in names)
    assert new != tag == commit
    with pytest.raises(InputError, match="could not download org/model@v9"):
        download("org/model@v9")


@pytest.mark.parametrize("listed", [True, False])
def test_a_partial_copy_is_refused_offline_and_completed_online(hub, monkeypatch, listed):
    folder = download()
    (folder / "modules.json").unlink()
    if not listed:  # As when another program downloaded one file at a time.
        shutil.rmtree(folder.parents[1] / "trees")
    with monkeypatch.context() as offline, pytest.raises(InputError, match="incomplete"):
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        download()
    assert files(download()) == NEEDED


def test_a_whole_copy_that_another_program_made_needs_no_network(hub):
    for file in NEEDED:
        hf_hub_download("org/model", file)
    for name in (
        "tokenizer",
        "tokenizer_config",
        "sentence_bert_config",
        "config_sentence_transformers",
    ):
        with pytest.raises(EntryNotFoundError):
            hf_hub_download("org/model", f"{name}.json")
    before = hub.requests
    assert files(download()) == NEEDED and hub.requests == before
