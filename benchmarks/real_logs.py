"""Splits labelled MIND folders again, into new pairs of `train` and `dev`."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path

import numpy as np

from components.data.mind.source import BEHAVIORS, ENTITIES, NEWS
from components.data.mind.writing import mind_times

MIN_TRAINING_DAYS = 2
# Of a replayed reader's newest clicks, so many are trained on and so many scored.
TRAINED_CLICKS, SCORED_CLICKS = 20, 4
SCORED_READERS, NEGATIVES = 600, 9

# A line of `behaviors.tsv` without its id: user, time, history and candidates.
Row = list[str]


def rolling_splits(sources: Sequence[Path], out: Path) -> Iterator[Path]:
    """For each day: a folder with `train`, all the days before it, and `dev`, that day."""
    days: dict[date, list[Row]] = {}
    for row in _rows(sources):
        days.setdefault(datetime.strptime(row[1].split()[0], "%m/%d/%Y").date(), []).append(row)
    for day in sorted(days)[MIN_TRAINING_DAYS:]:
        earlier = [row for other in sorted(days) if other < day for row in days[other]]
        _write(out / str(day) / "train", earlier, sources)
        _write(out / str(day) / "dev", days[day], sources)
        yield out / str(day)


def replay(sources: Sequence[Path], readers: int, out: Path) -> None:
    """Write logs that replay real histories: each click joins its reader's next history.

    `train` has `readers` readers, and `dev` the later clicks of the same `SCORED_READERS` whatever
    that number is. A click's negatives are drawn from the other readers' clicks at that step.
    """
    length = 1 + TRAINED_CLICKS + SCORED_CLICKS
    histories = {user: list(dict.fromkeys(clicks.split())) for user, _, clicks, _ in _rows(sources)}
    clicks = np.array([own[-length:] for own in histories.values() if len(own) >= length])
    if readers > len(clicks):
        raise SystemExit(f"Only {len(clicks):,} readers have {length} clicks.")

    def rows(clicks: np.ndarray, steps: range) -> Iterator[Row]:
        random = np.random.default_rng(0)
        days = np.datetime64("2020-01-01") + np.array(steps)
        times = mind_times(days.astype("datetime64[s]").astype(int)).to_pylist()
        for step, time in zip(steps, times, strict=True):
            for reader, own in enumerate(clicks):
                others = random.permutation(clicks[~np.isin(clicks[:, step], own), step])
                non_clicks = [f"{id_}-0" for id_ in list(dict.fromkeys(others))[:NEGATIVES]]
                shown = random.permutation([f"{own[step]}-1", *non_clicks])
                yield [f"U{reader}", time, " ".join(own[:step]), " ".join(shown)]

    first_scored = 1 + TRAINED_CLICKS
    _write(out / "train", list(rows(clicks[:readers], range(1, first_scored))), sources)
    _write(out / "dev", list(rows(clicks[:SCORED_READERS], range(first_scored, length))), sources)


def _lines(sources: Sequence[Path], name: str) -> list[str]:
    files = [source / name for source in sources if (source / name).exists()]
    return [line for file in files for line in file.read_text("utf-8").split("\n") if line]


def _rows(sources: Sequence[Path]) -> list[Row]:
    return [line.split("\t")[1:] for line in _lines(sources, BEHAVIORS)]


def _write(folder: Path, rows: Sequence[Row], sources: Sequence[Path]) -> None:
    """Write a split with only the articles that it uses, so that training sees no later title."""
    used = {id_ for row in rows for id_ in row[2].split()}
    used |= {entry.rpartition("-")[0] for row in rows for entry in row[3].split()}
    news, entities = (
        {line.partition("\t")[0]: line for line in _lines(sources, name)}
        for name in (NEWS, ENTITIES)
    )
    files = {
        BEHAVIORS: ["\t".join([str(number), *row]) for number, row in enumerate(rows, 1)],
        NEWS: [line for id_, line in news.items() if id_ in used],
        ENTITIES: list(entities.values()),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        if contents:
            (folder / name).write_text("\n".join(contents) + "\n", "utf-8")
