import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from components.data.mind import read_behaviors, read_news
from pipeline.import_logs import main

ARTICLES = "id,title\n" + "".join(f"{name},Title {name}\n" for name in "abcdef")
START = 1_740_787_200  # 1 March 2025


@pytest.fixture
def imported(tmp_path):
    """Imports two tables and reads the result as MIND.

    Each table is a frame, a CSV file's text, or the path of what the test has written itself.
    """

    def run(events, articles=ARTICLES, *flags):
        files = []
        for name, table in (("events", events), ("articles", articles)):
            if not isinstance(path := table, Path):
                text = table if isinstance(table, str) else table.to_csv(index=False)
                (path := tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
            files.append(f"--{name}={path}")
        out = tmp_path / "out"
        main([*files, f"--out={out}", *flags])
        splits = [name for name in ("train", "dev") if (out / name).exists()]
        rows = [frame.assign(split=name) for name in splits for frame in read_behaviors(out / name)]
        return SimpleNamespace(
            out=out,
            rows=pd.concat(rows, ignore_index=True),
            news={name: read_news(out / name).set_index("id") for name in splits},
            notes=json.loads((out / splits[-1] / "import.json").read_bytes()),
            counts=json.loads((out / "import-counts.json").read_text()),
        )

    return run


def events(*rows):
    """Each row is `user,article,seconds after START,impression,clicked`."""
    table = pd.DataFrame(
        [row.split(",") for row in rows],
        columns=["user", "article", "time", "impression", "clicked"],
    )
    return table.assign(time=START + table["time"].astype(float))


def summary(result):
    return result.rows[["user", "history", "candidates", "labels"]].to_numpy().tolist()


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def count(result, words):
    (found,) = (number for what, number in result.counts.items() if words in what)
    return found
