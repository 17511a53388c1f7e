"""Where the logs are. Does not import pandas."""

from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from models.settings import Settings

# What to pass to `DemoSettings` for impressions, histories and words like the real data set's.
MIND_SHAPE: dict[str, Any] = {"candidates": 37, "history": 33, "vocabulary": 60_000}


class DemoSettings(Settings):
    """The generated logs. Each field is also a flag of `pipeline.demo_data`."""

    impressions: int = Field(2000, ge=20, description="in all: 72% train, 20% dev and 8% test")
    articles: int = Field(1200, ge=48, description="in all; a split lists those that it uses")
    seed: int = Field(0, ge=0, description="the same seed gives the same files")
    candidates: int = Field(15, ge=2, le=100, description="in an impression, on average")
    history: int = Field(10, ge=1, le=200, description="clicks in a history, on average")
    vocabulary: int = Field(
        500, ge=1, le=200_000, description="invented names in the text, with Zipf frequencies"
    )
    recent_noise: int = Field(0, ge=0, le=45, description="random clicks that end each history")
    stories: int = Field(
        0, ge=0, le=20_000, description="readers follow this many stories instead of topics"
    )
    breaking: float = Field(
        0.6, ge=0, le=1, description="chance that a list shows a breaking story, unless `stories`"
    )

    @model_validator(mode="after")
    def _stories_have_articles(self) -> "DemoSettings":
        """Refuse too few stories, or too many for the number of articles."""
        if self.stories and not 48 <= self.stories <= self.articles // 4:
            raise ValueError("`stories` must be 0, or from 48 to a quarter of `articles`")
        return self


class DataSettings(Settings):
    """Each split is a MIND folder or its zip. Without `train`, demo logs are generated."""

    train: Path | None = None
    dev: Path | None = None
    test: Path | None = None
    validation_share: float = Field(0.1, gt=0, lt=1)
    demo: DemoSettings = DemoSettings()
