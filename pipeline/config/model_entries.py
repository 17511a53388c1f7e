"""From the entries under `models` to the models that a run trains."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Any

from components.reporter.runs import BASELINE
from models.architectures import BUILT_IN, ranker_class, settings_class
from models.errors import InputError
from models.fitting.settings import ModelSpec, TrainSettings
from models.runtime import start_tensorflow
from pipeline.config.validation import nearest, validate
from pipeline.graph.code import module_file

MAX_SWEEP = 1000
# A name becomes a folder, and a part of TF Serving's URLs.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_CLASS = re.compile(r"\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class ModelEntry:
    """One model of a run."""

    spec: ModelSpec
    entry: str  # its key under `models`, which all the models of a sweep share
    swept: dict[str, Any] = field(default_factory=dict)
    requested: bool = True  # false for the baseline, when it was only added for comparison


@dataclass(frozen=True)
class _Draft:
    """A model whose settings have not been validated yet."""

    entry: str
    architecture: str
    values: dict[str, Any]
    swept: dict[str, Any]


def choose_models(
    entries: dict[str, dict[str, Any] | None], train: TrainSettings, names: list[str] | None
) -> dict[str, ModelEntry]:
    """The models that `names` asks for (all entries if None), and the popularity baseline."""
    drafts: dict[str, _Draft] = {}
    for entry, values in entries.items():
        for name, draft in _expand(entry, values or {}):
            if drafts.setdefault(name, draft) is not draft:
                raise InputError(f"models.{entry}: a second model would be named {name}.")
    wanted = list(drafts) if names is None else []
    for name in names or []:
        found = [key for key, draft in drafts.items() if name in (key, draft.entry)]
        if not found and name not in BUILT_IN:
            choices = dict.fromkeys([*entries, *drafts, *BUILT_IN])
            raise InputError(f"--models: there is no model {name}. {nearest(name, choices)}")
        if not found:
            drafts[name] = _Draft(name, name, {}, {})
        wanted += found or [name]
    if not wanted:
        raise InputError("There is no model to run. Name one, as in --models sfi.")

    # A user's class brings in TensorFlow, so it waits until all that is quick has been checked.
    specs = {name: _spec(d, train) for name, d in drafts.items() if d.architecture in BUILT_IN}
    specs |= {name: _spec(drafts[name], train) for name in wanted if name not in specs}
    models = {
        name: ModelEntry(specs[name], drafts[name].entry, drafts[name].swept) for name in wanted
    }
    for model in models.values():
        _check_refit(model)
    if BASELINE not in models:
        # It uses no gradient descent, so a new learning rate should not redo it.
        spec = _spec(_Draft(BASELINE, BASELINE, {}, {}), TrainSettings(refit=train.refit))
        models[BASELINE] = ModelEntry(spec, BASELINE, requested=False)
    return models


def _expand(entry: str, values: dict[str, Any]) -> list[tuple[str, _Draft]]:
    """The named models of one entry: one, or one for each combination of its sweep."""
    if not _NAME.fullmatch(entry):
        raise InputError(
            f"models: {entry!r} cannot name a model. Use up to 64 letters, digits, _ and -, "
            "starting with a letter or a digit."
        )
    values = dict(values)
    sweep, train = values.pop("sweep", None) or {}, values.pop("train", None) or {}
    if not isinstance(train, dict):
        raise InputError(f"models.{entry}.train should look like {{epochs: 3}}, not {train!r}.")
    if not isinstance(sweep, dict) or not all(isinstance(v, list) and v for v in sweep.values()):
        raise InputError(
            f"models.{entry}.sweep should give each key a list, as in {{selected: [1, 5, 10]}}."
        )
    points = list(itertools.islice(itertools.product(*sweep.values()), MAX_SWEEP + 1))
    if len(points) > MAX_SWEEP:
        raise InputError(f"models.{entry}.sweep has over {MAX_SWEEP} combinations. Split it up.")
    drafts = []
    for point in points:
        swept = dict(zip(sweep, point, strict=True))
        labels = [re.sub(r"[^a-z0-9_.-]", "_", str(value).lower())[:32] for value in point]
        merged = train | values | swept
        architecture = _architecture(merged.pop("architecture", entry), entry)
        drafts.append(("-".join([entry, *labels]), _Draft(entry, architecture, merged, swept)))
    return drafts


def _architecture(name: object, entry: str) -> str:
    """Check that `name` is built in, or a class in a module that can be found."""
    where = f"models.{entry}.architecture"
    if not isinstance(name, str) or not (name in BUILT_IN or _CLASS.fullmatch(name)):
        raise InputError(
            f"{where}: {name!r} is neither built in nor a module:Class. {nearest(name, BUILT_IN)}"
        )
    module = name.partition(":")[0]
    if name not in BUILT_IN and module_file(module) is None:
        raise InputError(
            f"{where}: there is no module {module}. Put it in the current folder or on PYTHONPATH."
        )
    return name


def _spec(draft: _Draft, train: TrainSettings) -> ModelSpec:
    """Validate a model's settings, and merge its training settings over the run's."""
    where = f"models.{draft.entry}"
    if draft.architecture not in BUILT_IN:
        _check_class(draft.architecture, where)
    kind = settings_class(draft.architecture)
    known = [*kind.model_fields, *TrainSettings.model_fields, "architecture", "sweep", "train"]
    for key in draft.values:
        if key not in known:
            raise InputError(
                f"{where}.{key} is not a setting of {draft.architecture}. {nearest(key, known)}"
            )
    own = {key: value for key, value in draft.values.items() if key in kind.model_fields}
    overridden = {key: value for key, value in draft.values.items() if key not in own}
    defaults = BUILT_IN[draft.architecture].train if draft.architecture in BUILT_IN else {}
    return ModelSpec(
        architecture=draft.architecture,
        settings=validate(kind, own, where),
        train=validate(
            TrainSettings, {**defaults, **train.model_dump(exclude_unset=True), **overridden}, where
        ),
    )


def _check_refit(model: ModelEntry) -> None:
    if model.spec.train.refit and (error := model.spec.settings.refit_error()):
        raise InputError(f"models.{model.entry}.{error}")


def _check_class(architecture: str, where: str) -> None:
    """Import a user's `module:Class`, and check that it is a ranker."""
    start_tensorflow()
    from models.ranker import Ranker

    try:
        found = ranker_class(architecture)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"{where}.architecture: cannot load {architecture}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Ranker)):
        raise InputError(
            f"{where}.architecture: {architecture} has to be a subclass of models.ranker.Ranker."
        )
