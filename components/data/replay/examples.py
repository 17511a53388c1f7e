"""SignalGen's folder: lists with their signals, to train and validate a live model on."""

from pathlib import Path

import numpy as np
import pandas as pd

from components.data.impressions import clicked
from models.features.live.signals import SIGNALS
from models.fitting.signal_lists import SignalLists
from serving.files import replacing

COLUMNS = ["user", "history", "candidates", "labels"]


def write_examples(path: Path, frame: pd.DataFrame, signals: np.ndarray) -> None:
    """Write the lists to the Parquet file `path`, and their signals to a `.npy` beside it."""
    with replacing(path.with_suffix(".npy")) as partial, partial.open("wb") as file:
        np.save(file, signals.astype(np.float16))
    with replacing(path) as partial:
        frame[COLUMNS].to_parquet(partial, index=False)


def read_examples(folder: Path, task: str, part: str) -> tuple[pd.DataFrame, SignalLists]:
    """Read a task's lists, both as impressions and as signals.

    `task` is `RANK` or `RECOMMEND`, and `part` is `fit` or `validation`.
    """
    paths = sorted(folder.glob(f"{task}-{part}-*.parquet"))
    frame = pd.concat([pd.DataFrame(columns=COLUMNS, dtype="str"), *map(pd.read_parquet, paths)])
    signals = [np.load(path.with_suffix(".npy")) for path in paths]
    return frame, SignalLists(
        np.concatenate([np.zeros((0, len(SIGNALS)), np.float16), *signals]),
        clicked(frame["labels"]),
        frame["labels"].str.len().to_numpy(np.int64),
    )
