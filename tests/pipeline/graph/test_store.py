import errno
import json
import os
import signal
import sys
import time
from dataclasses import replace

import pytest

from models.errors import InputError
from pipeline.artifacts import list_artifacts, prune
from pipeline.cli.command import run_command
from pipeline.cli.failures import Failures
from pipeline.graph.code import CodeReader
from pipeline.graph.results import swap_results
from pipeline.graph.steps import Keyed, Step
from pipeline.graph.store import MANIFEST, Store
from tests.commands import run, start

COMPONENT = """
import time
from pathlib import Path

def note(out, text="", source=None):
    from toy_parts import suffix
    with (out / "notes").open("a") as notes:
        notes.write(text + suffix.SUFFIX)
    print("started")
    while Path("hold").exists():
        time.sleep(0.02)
"""
COMMAND = """
import signal
import sys
from pathlib import Path
from pipeline.cli.command import run_command
from pipeline.graph.steps import Step
from pipeline.graph.store import Store

def main():
    store = Store(Path("root"))
    with store.writing():
        store.build(Step("Note", "toy:note", {"text": "a"}, resumable="resume" in sys.argv))

# A shell starts a background job, such as a test run, with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
run_command(main)
"""
NOTE = Step("Note", "toy:note", {"text": "a"})


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "toy.py").write_text(COMPONENT)
    (tmp_path / "command.py").write_text(COMMAND)
    (tmp_path / "toy_parts").mkdir()
    (tmp_path / "toy_parts/__init__.py").touch()
    (tmp_path / "toy_parts/suffix.py").write_text("from .deep import SUFFIX\n")
    (tmp_path / "toy_parts/deep.py").write_text("SUFFIX = '.'\n")
    (tmp_path / "toy_parts/unused.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.partition(".")[0] in ("toy", "toy_parts")]:
        del sys.modules[name]


@pytest.fixture
def store(project):
    return Store(project / "root")


def test_a_finished_step_is_reused_without_importing_it(store, capsys):
    place = store.build(NOTE)
    del sys.modules["toy"]
    assert Store(store.root).build(NOTE) == place
    assert (place / "notes").read_text() == "a."
    assert "toy" not in sys.modules
    assert "reused  Note" in capsys.readouterr().out
    manifest = json.loads((place / MANIFEST).read_text())
    assert (manifest["format"], manifest["arguments"]) == (1, {"text": "a"})
    assert "toy_parts.deep" in manifest["code"]


def test_the_fingerprint_follows_arguments_and_keys_but_not_labels(store):
    def place(**arguments):
        return store.folder_of(replace(NOTE, arguments=arguments))

    assert place(text="a") != place(text="b")
    assert place(text=Keyed("a", 1)) == place(text=Keyed("b", 1)) != place(text=Keyed("a", 2))
    assert (
        place(source=NOTE) == place(source=store.folder_of(NOTE)) != place(source=place(text="b"))
    )
    assert store.folder_of(replace(NOTE, label="Other")) == store.folder_of(NOTE)


@pytest.mark.parametrize(
    ("file", "modules", "changes"),
    [
        ("toy.py", (), True),
        ("toy_parts/deep.py", (), True),
        ("toy_parts/__init__.py", (), True),
        ("toy_parts/unused.py", (), False),
        ("toy_parts/unused.py", ("toy_parts.unused",), True),
    ],
)
def test_the_fingerprint_follows_imports(project, store, file, modules, changes):
    step = replace(NOTE, modules=modules)
    before = store.folder_of(step)
    with (project / file).open("a") as source:
        source.write("EDITED = 1\n")
    assert (Store(store.root).folder_of(step) != before) == changes


def test_training_depends_on_layers_and_libraries_and_the_report_on_its_templates():
    training = CodeReader().describe(["components.trainer.step", "models.rankers.sfi"])
    assert {"models.layers.selector", "models.features.featuriser"} <= set(training)
    assert training["tensorflow"] == sys.modules["tensorflow"].__version__
    assert not [name for name in training if "report" in name or "caum" in name]
    assert any(
        name.endswith(".css") for name in CodeReader().describe(["components.reporter.step"])
    )


def test_an_input_step_is_built_only_for_a_step_that_is_missing(store):
    later = Step("Later", "toy:note", {"source": NOTE})
    store.build(later)
    assert store.has(NOTE)
    store.remove(store.folder_of(NOTE))
    store.build(later)
    assert not store.has(NOTE)


@pytest.mark.parametrize(
    ("how", "mode", "notes"),
    [(signal.SIGKILL, "restart", "a."), (signal.SIGINT, "resume", "a.a.")],
)
def test_a_killed_step_is_not_trusted_and_the_same_command_carries_on(project, how, mode, notes):
    (project / "hold").touch()
    with start(project, "command.py", mode) as process:
        process.stdout.readline()
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert not list(project.glob(f"root/artifacts/*/*/{MANIFEST}"))
    (project / "hold").unlink()
    (next(project.glob("root/artifacts/*/*")) / ".half-a-checkpoint.partial").touch()
    run(project, "command.py", mode)
    assert not list(project.rglob("*.partial"))
    assert [file.read_text() for file in project.glob("root/artifacts/*/*/notes")] == [notes]


def test_a_second_run_waits_for_the_first_and_reuses_its_work(project):
    (project / "hold").touch()
    with start(project, "command.py") as first:
        first.stdout.readline()
        with start(project, "command.py") as second:
            waiting = second.stdout.readline()
            (project / "hold").unlink()
            assert "Waiting for another run" in waiting
            assert "reused" in second.stdout.read()
    assert (first.returncode, second.returncode) == (0, 0)


def test_prune_spares_the_last_complete_run_and_later_ones(store):
    old, kept, later = (replace(NOTE, arguments={"text": text}) for text in "abc")
    store.build(old)
    store.build(kept)
    abandoned = store.folder / "note/0123456789abcdef0123.partial"
    abandoned.mkdir()
    (store.folder / "models/v1").mkdir(parents=True)
    started = time.time()
    store.build(kept)
    store.note_complete_run(started)
    store.build(later)
    assert prune(store) == []
    assert {artifact.folder for artifact in prune(store, 0)} == {store.folder_of(old), abandoned}
    assert [a.folder for a in list_artifacts(store)] == [
        store.folder_of(kept),
        store.folder_of(later),
    ]
    assert (store.folder / "models/v1").exists()


def test_state_of_another_format_is_refused(store):
    store.build(NOTE)
    (store.folder / "usage.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="has format 2"):
        store.build(NOTE)


def test_results_are_replaced_whole_or_not_at_all(project, monkeypatch):
    for name in ("first", "second"):
        (project / name).mkdir()
        (project / name / f"{name}.csv").touch()
    swap_results(project / "first", project, {})

    def full_disk(source, target, **options):
        target.mkdir()
        (target / "half.csv").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr("shutil.copytree", full_disk)
        with pytest.raises(SystemExit, match="the disk is full"):
            run_command(lambda: swap_results(project / "second", project, {}))
    assert [file.name for file in project.glob("results/*.csv")] == ["first.csv"]
    swap_results(project / "second", project, {})
    assert [file.name for file in project.glob("results/*.csv")] == ["second.csv"]


def test_a_users_own_file_among_the_results_is_set_aside(project):
    (project / "report/sfi").mkdir(parents=True)
    (project / "report/sfi/prediction.zip").touch()
    for _ in range(2):
        swap_results(project / "report", project, {})
    assert not list(project.glob("kept-*"))
    (project / "results/sfi/notes.txt").write_text("mine")
    swap_results(project / "report", project, {})
    assert [file.name for file in project.glob("results/sfi/*")] == ["prediction.zip"]
    assert [file.read_text() for file in project.glob("kept-*/sfi/*")] == ["mine"]


def test_a_models_failure_is_noted_but_a_full_disk_stops_the_run():
    failures = Failures()
    with failures.noted("a"):
        raise InputError("bad \x1b[2J title")
    assert (failures.exit_code, failures.messages) == (2, {"a": r"bad \x1b[2J title"})
    with failures.noted("b"):
        raise ValueError("a bug")
    assert failures.exit_code == 1
    with pytest.raises(RuntimeError), failures.noted("c"):
        raise RuntimeError("weights.h5; No space left on device")
