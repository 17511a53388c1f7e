import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.text.settings import DEFAULT_ENCODER
from models.architectures import ARCHITECTURES
from models.errors import InputError
from pipeline.config.settings import RunSettings, load_config, local_root
from pipeline.config.validation import dotted_keys
from tests.commands import PROJECT, environment


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configured(text, *overrides, models=None, file="config.yaml"):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(text)
    return load_config(Path(file), overrides, models)


def test_the_default_run_serves_sfi_caum_and_live_and_only_measures_the_baselines():
    config, served = load_config(overrides=["seeds=[3, 4]"]), ("sfi", "caum", "live")
    requested = [(name, seed) for name in served for seed in (3, 4)]
    assert config.trainings == [*requested, ("trending", 3), ("popularity", 3)]
    assert [pair for pair in config.trainings if config.is_served(*pair)] == requested[::2]


def test_the_floor_is_served_when_named_and_an_experiment_serves_nothing():
    assert load_config(models=["popularity"]).is_served("popularity", 0)
    assert not load_config(overrides=["publish=false"]).is_served("sfi", 0)


def test_the_shipped_file_states_the_built_in_defaults():
    shipped, built_in = load_config(PROJECT / "pipeline_config.yaml"), load_config()
    assert shipped.models == built_in.models
    others = {"root", "models"}
    assert shipped.settings.model_dump(exclude=others) == built_in.settings.model_dump(
        exclude=others
    )


def test_the_file_in_the_current_folder_is_the_default():
    Path("pipeline_config.yaml").write_text("seeds: 7\ndata:\n  # train: later\n")
    assert load_config().settings.seeds == (7,)


def test_pretrained_vectors_are_the_default_only_on_a_users_data():
    assert load_config().text.pretrained == "none"
    assert load_config(overrides=["data.train=logs"]).text.pretrained == DEFAULT_ENCODER


def test_paths_start_from_the_file_or_the_current_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    Path("sub").mkdir()
    Path("sub/glove.txt").touch()
    text = "root: out\ndata: {train: t, test: ~/x}\ntext: {pretrained: glove.txt}"
    found = configured(text, "data.dev=2019: [a]", file="sub/config.yaml").settings
    assert (found.root, found.data.train) == (Path("sub/out"), Path("sub/t"))
    assert (found.data.dev, found.data.test) == (Path("2019: [a]"), Path("/home/me/x"))
    assert found.text.pretrained == "sub/glove.txt"
    hub = configured("text: {pretrained: org/model}", file="sub/config.yaml")
    assert hub.text.pretrained == "org/model"


def test_an_entry_overrides_train_and_set_overrides_the_entry():
    text = """
    train: {epochs: 9, learning_rate: 1e-4}
    models:
      a: &same {architecture: sfi, epochs: 2}
      b: *same
      caum: {train: {batch_size: 7}}
    """
    specs = {name: m.spec for name, m in configured(text, "models.b.epochs=3").models.items()}
    assert [specs[name].train.epochs for name in ("a", "b", "caum")] == [2, 3, 9]
    assert (specs["caum"].train.batch_size, specs["a"].train.learning_rate) == (7, 0.0001)


def test_a_grid_is_one_line_and_its_models_can_be_chosen():
    text = "models: {g: {architecture: sfi, sweep: {threshold: [0, 0.5], epochs: [1, 2]}}}"
    models = configured(text).models
    assert list(models) == ["g-0-1", "g-0-2", "g-0.5-1", "g-0.5-2", "popularity"]
    chosen = models["g-0.5-2"]
    assert (chosen.spec.settings.threshold, chosen.spec.train.epochs) == (0.5, 2)
    assert (chosen.entry, chosen.swept) == ("g", {"threshold": 0.5, "epochs": 2})
    assert configured(text, models=["g"]).models == models
    assert list(configured(text, models=["g-0-2", "fim"]).models) == ["g-0-2", "fim", "popularity"]


def test_a_users_class_brings_its_own_settings(monkeypatch):
    Path("own_ranker.py").write_text(
        "from models.ranker import Ranker, RankerSettings\n"
        "class Wide(RankerSettings):\n    width: int = 3\n"
        "class Mine(Ranker):\n    settings_type = Wide\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    text = "models: {mine: {architecture: own_ranker:Mine, width: 5}}"
    assert configured(text).models["mine"].spec.model_dump()["settings"]["width"] == 5
    for override, message in [
        ("models.mine.widht=1", "Did you mean width"),
        ("models.mine.architecture=own_ranker:Yours", "cannot load own_ranker:Yours"),
        ("models.mine.architecture=own_ranker:Wide", "subclass of models.ranker.Ranker"),
    ]:
        with pytest.raises(InputError, match=message):
            configured(text, override)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {learning_rat: 1}", "train.learning_rat .* Did you mean train.learning_rate?"),
        ("sedes: [1]", "config.yaml: sedes .* Did you mean seeds?"),
        ("seed: 1", "Did you mean seeds?"),
        ("models: {NRMS: {}}", "Did you mean nrms?"),
        ("epochs: 1", "Did you mean train.epochs?"),
        ("models: {sfi: {treshold: 1}}", "models.sfi.treshold .* Did you mean threshold?"),
        ("models: {sfi: {sweep: {selcted: [1]}}}", "Did you mean selected?"),
        ("models: {sfi: {selected: 51}}", "models.sfi.selected: .* 50, not 51"),
        ("models: {cuam: {}}", "Did you mean caum?"),
        ("models: {x: {architecture: 'absent.module:X'}}", "there is no module absent.module"),
        ("models: {../x: {architecture: sfi}}", "cannot name a model"),
        ("models: {metrics.json: {architecture: sfi}}", "cannot name a model"),
        ("models: {sfi: {sweep: {selected: 3}}}", "give each key a list"),
        ("models: {sfi: {sweep: {selected: [3, 3]}}}", "second model would be named sfi-3"),
        ("models: {}", "no model to run"),
        ("models: [sfi]", "models should hold `key: value` pairs"),
        ("train: {epochs: many}", "train.epochs: should be a valid integer"),
        ("train: {learning_rate: .nan}", "train.learning_rate"),
        ("seeds: [1, 1]", "different seeds"),
        ("data: {dev: logs}", "set data.train too"),
        ("root: a\nroot: b", "line 2: .* root is set twice"),
        ("root: a\n  b: [", "line 2: not valid YAML"),
        ("- a", "should hold `key: value` pairs"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        configured(text)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    key=st.sampled_from(
        [*dotted_keys(RunSettings), "data", "models.sfi", "models.sfi.sweep", "models.x.train", ""]
    ),
    value=st.text("01ae.-:,[]{}&*!'\"# \n", max_size=8),
)
def test_any_override_is_accepted_or_refused_without_a_traceback(key, value):
    try:
        assert load_config(overrides=[f"{key}={value}"]).models
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("run --help", 0),
        ("run --set train.epoch=1", 2),
        ("run --config absent.yaml", 2),
        ("run --models sfii", 2),
        ("release --help", 0),
        ("artifacts list", 2),
    ],
)
def test_help_and_mistakes_import_nothing_slow(arguments, code):
    command = [sys.executable, "-X", "importtime", "-m", *f"pipeline.{arguments}".split()]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert (done.returncode, "Traceback" in done.stderr) == (code, False)
    assert "pydantic" in imported
    assert not imported & {"tensorflow", "keras", "apache_beam", "pandas", "numpy"}
    assert not any(Path().iterdir())


def documented(heading):
    """The key and default of each row in one section of the manual."""
    section = (PROJECT / "docs/configuration.md").read_text().split(f"## {heading}\n")[1]
    rows = re.findall(r"^\| `([\w.]+)` \| `([^`]*)` \|", section.split("\n## ")[0], re.MULTILINE)
    return {key: yaml.safe_load(default) for key, default in rows}


def test_the_manual_gives_every_setting_with_its_default():
    defaults = {}
    for key in dotted_keys(RunSettings):
        defaults[key] = RunSettings().model_dump(mode="json")
        for part in key.split("."):
            defaults[key] = defaults[key][part]
    assert documented("Settings") == defaults


def test_the_manual_gives_every_key_of_a_model_with_a_default_that_it_has():
    defaults = [built_in.settings().model_dump(mode="json") for built_in in ARCHITECTURES.values()]
    rows = documented("Models")
    assert set(rows) == {key for keys in defaults for key in keys}, "See docs/configuration.md"
    for key, default in rows.items():
        assert default in [keys[key] for keys in defaults if key in keys], key


@pytest.mark.parametrize("url", ["gs://bucket/runs", "s3://bucket", "hdfs://host/runs"])
def test_a_url_is_not_taken_for_a_local_folder(url):
    for load in (
        lambda: configured(f"root: {url}"),
        lambda: load_config(overrides=[f"root={url}"]),
        lambda: load_config(overrides=[f"data.train={url}"]),
        lambda: local_root(url),
    ):
        with pytest.raises(InputError, match="is a URL, and only local paths work"):
            load()
