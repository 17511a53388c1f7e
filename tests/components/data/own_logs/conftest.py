import json
from types import SimpleNamespace

import pandas as pd
import pytest

from components.data.mind import read_behaviors, read_news
from pipeline.import_logs import main

ARTICLES = "id,title\n" + "".join(f"{name},Title {name}\n" for name in "abcdef")


@pytest.fixture
def imported(tmp_path):
    """Imports two tables, each a frame or a CSV file's text, and reads the result as MIND."""

    def run(events, articles=ARTICLES, *flags):
        for name, table in (("events", events), ("articles", articles)):
            text = table if isinstance(table, str) else table.to_csv(index=False)
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        out = tmp_path / "out"
        files = [f"--{name}={tmp_path / name}.csv" for name in ("events", "articles")]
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


def count(result, words):
    (found,) = (number for what, number in result.counts.items() if words in what)
    return found
