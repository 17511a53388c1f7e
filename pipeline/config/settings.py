"""The typed configuration of a run. Imports neither TensorFlow, Beam nor pandas."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from components.data.settings import DataSettings
from components.data.text.settings import DEFAULT_ENCODER, TextSettings
from components.pusher.settings import PushSettings
from models.errors import InputError
from models.features.live.settings import SignalSettings
from models.fitting.settings import TrainSettings
from models.settings import Settings
from pipeline.config.file import check_local, override, read_file
from pipeline.config.model_entries import ModelEntry, choose_models
from pipeline.config.validation import validate
from serving.settings import ServingSettings

DEFAULT_FILE = Path("pipeline_config.yaml")
DEFAULT_MODELS: dict[str, Any] = {"sfi": {}, "caum": {}, "live": {}}


class RunSettings(Settings):
    """The keys of a configuration file."""

    root: Path = Path("runs")
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] = (0,)
    publish: bool = True
    data: DataSettings = DataSettings()
    text: TextSettings = TextSettings()
    train: TrainSettings = TrainSettings()
    signals: SignalSettings = SignalSettings()
    serving: ServingSettings = ServingSettings()
    push: PushSettings = PushSettings()
    models: dict[str, dict[str, Any] | None] = DEFAULT_MODELS

    @field_validator("seeds", mode="before")
    @classmethod
    def _listed(cls, seeds: Any) -> Any:
        """Accept `0,1,2` as well as a list."""
        return seeds if isinstance(seeds, list | tuple) else str(seeds).split(",")

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        """Refuse an empty list of seeds, or a repeated seed."""
        if not seeds or len(set(seeds)) < len(seeds):
            raise ValueError("give one or more different seeds, such as [0, 1, 2].")
        return seeds

    @field_validator("data")
    @classmethod
    def _has_train(cls, data: DataSettings) -> DataSettings:
        """Refuse `data.dev` or `data.test` without `data.train`."""
        if data.train is None and (data.dev or data.test):
            raise ValueError("set data.train too. Without it, all three splits are demo data.")
        return data


@dataclass(frozen=True)
class Config:
    """A run's settings, and the models that it trains."""

    settings: RunSettings
    models: dict[str, ModelEntry]

    @property
    def is_demo(self) -> bool:
        return self.settings.data.train is None

    @property
    def text(self) -> TextSettings:
        """The text settings with their default filled in. For the demo it needs no network."""
        default = "none" if self.is_demo else DEFAULT_ENCODER
        text = self.settings.text
        return text.model_copy(update={"pretrained": text.pretrained or default})

    @property
    def trainings(self) -> list[tuple[str, int]]:
        """Each pair of model and seed to train. A baseline gets one seed."""
        seeds = self.settings.seeds
        return [
            (name, seed)
            for name, model in self.models.items()
            for seed in (seeds if model.requested else seeds[:1])
        ]

    def describe(self) -> dict[str, Any]:
        """Every setting that results depend on, with the defaults filled in."""
        shared = self.settings.model_dump(
            mode="json", include={"seeds", "data", "signals", "serving"}
        )
        models = {name: model.spec.model_dump(mode="json") for name, model in self.models.items()}
        return shared | {"text": self.text.model_dump(), "models": models}

    def is_served(self, name: str, seed: int) -> bool:
        """Whether this training is to be published: a requested model's first seed."""
        settings = self.settings
        return settings.publish and self.models[name].requested and seed == settings.seeds[0]


def load_config(
    path: Path | None = None, overrides: Sequence[str] = (), models: list[str] | None = None
) -> Config:
    """Read `path` (by default `pipeline_config.yaml`, if there is one) and apply `KEY=VALUE`s."""
    settings = load_settings(path, overrides)
    return Config(settings, choose_models(settings.models, settings.train, models))


def load_settings(path: Path | None = None, overrides: Sequence[str] = ()) -> RunSettings:
    """The validated settings, without resolving their models."""
    if path is None and DEFAULT_FILE.exists():
        path = DEFAULT_FILE
    values = {"models": DEFAULT_MODELS} | (read_file(path) if path else {})
    for assignment in overrides:
        values = override(values, assignment)
    try:
        return validate(RunSettings, values)
    except InputError as error:
        sources = [str(path)] * bool(path) + ["--set"] * bool(overrides)
        raise InputError(f"in {' or '.join(sources)}: {error}") from None


def local_root(flag: str | None) -> Path:
    """The folder that `--root` names, or else the configuration's root."""
    if flag is None:
        return load_settings().root
    check_local("--root", flag)
    return Path(flag)
