"""What a run prints last: the metrics, and what to run next."""

import json
import shlex
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from components.evaluation.files import split_label
from components.metrics import METRICS
from components.progress import console
from components.release.shelf import Shelf
from pipeline.config import Config

HEADINGS = ("AUC", "MRR", "nDCG@5", "nDCG@10")


def show_summary(config: Config) -> None:
    root = config.settings.root
    metrics = json.loads((root / "results" / "metrics.json").read_text())
    for split in ("dev", "test"):
        rows = {name: results[split] for name, results in metrics.items() if split in results}
        rows = {name: row for name, row in rows.items() if row.get("auc") is not None}
        if rows:
            data = "generated demo" if config.is_demo else "labelled"
            first = next(iter(rows.values()))
            label = split_label(split, first["sampled"])
            console.print(f"\nOn {first['impressions']:,} {data} impressions of {label}:")
            console.print(_table(rows))
    console.print()
    for purpose, command in _next_steps(config, root):
        console.print(f"{purpose:<8}{command}")


def _table(rows: dict[str, dict[str, Any]]) -> Table:
    figures = (Column(heading, justify="right") for heading in (*HEADINGS, "AUC's 95% interval"))
    table = Table(Column("Model", overflow="fold"), *figures, box=None, pad_edge=False)
    for name, row in rows.items():
        cells = [f"{row[metric]:.4f}" for metric in METRICS]
        if spread := row.get("spread"):
            cells[0] += f" ± {spread['auc']:.4f}"
        interval = " to ".join(f"{end:.3f}" for end in row.get("auc_interval") or ())
        table.add_row(name, *cells, interval)
    return table


def _next_steps(config: Config, root: Path) -> list[tuple[str, str]]:
    steps = [
        ("Read", str(root / "results" / "report.html")),
        ("Curves", f"tensorboard --logdir {shlex.quote(str(root / 'tensorboard'))}"),
    ]
    served = Shelf(root).served() if config.settings.publish else {}
    if name := next((name for name in config.models if name in served), None):
        folder = shlex.quote(str(served[name].folder.parent))
        steps += [
            ("Serve", f"python -m serving.server --model_name={name} --model_base_path={folder}"),
            ("Ask", f"python -m serving.client recommend --model {name}"),
        ]
    if config.is_demo:
        steps.append(("Train", "python -m pipeline.run --set data.train=DIR --set data.dev=DIR"))
    return steps
