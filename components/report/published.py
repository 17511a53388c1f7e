"""The figures that the SFI paper and the CAUM slides print. None of them was measured here."""

from functools import cache
from pathlib import Path

import pandas as pd

from components.train_settings import ModelSpec


@cache
def published() -> pd.DataFrame:
    """A row a method and table. `settings` is how it differs from its architecture's default."""
    table = pd.read_csv(Path(__file__).with_name("published.csv"))
    return table.fillna({"architecture": "", "settings": ""})


def published_for(spec: ModelSpec) -> pd.DataFrame:
    """The rows for exactly this model: an ablation is not given the whole model's figures."""

    def describes(settings: str) -> bool:
        changes = dict(pair.split("=") for pair in settings.split())
        # The word vectors are part of the data, which differs from theirs in any case.
        words = {"train_word_vectors": spec.settings.train_word_vectors}
        return type(spec.settings)(**changes, **words) == spec.settings

    rows = published()[published()["architecture"] == spec.architecture]
    return rows.loc[[describes(settings) for settings in rows["settings"]]]
