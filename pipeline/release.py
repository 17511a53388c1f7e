"""Look after served models between trainings. Needs neither the logs nor the models' code."""

import argparse
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from components.progress import console
from pipeline.command import run_command
from pipeline.config import load_settings
from pipeline.table_flags import add_article_flags, table_format
from serving.ids import pack_id
from serving.terminal import printable

if TYPE_CHECKING:
    from components.release.shelf import Shelf

ACTIONS = {
    "status": "show what is served, its age, and why a newer model was held back",
    "refresh": "add or update articles",
    "withdraw": "retract articles from every served model",
    "restore": "undo a withdrawal",
    "rollback": "return to the previous weights, with today's catalog",
}
LEFT_OUT = "the last refresh named another model"
CUT_SHORT = "the last command did not finish. Run it again."
STRAY = "no release wrote it, and a server tries it first. Delete it."


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m pipeline.release", description=__doc__)
    choices = parser.add_subparsers(dest="action", required=True)
    actions = {name: choices.add_parser(name, help=text) for name, text in ACTIONS.items()}
    for action in actions.values():
        action.add_argument("--root", type=Path, help="default: the configuration's root")
        action.add_argument("--model", metavar="NAME", help="default: every served model")
    actions["refresh"].add_argument(
        "--news",
        type=Path,
        required=True,
        metavar="FILE",
        help="a news.tsv, or a CSV or Parquet table",
    )
    add_article_flags(actions["refresh"])
    for name in ("withdraw", "restore"):
        actions[name].add_argument("ids", nargs="+", type=pack_id, metavar="ID")
    actions["withdraw"].add_argument(
        "--force", action="store_true", help="accept an id that is not in the catalog yet"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    root = arguments.root or load_settings().root
    # Too slow to import for `--help`.
    from components.own_logs.articles import read_any_articles
    from components.release import changes
    from components.release.shelf import Shelf

    shelf, model = Shelf(root), arguments.model
    match arguments.action:
        case "status":
            show_status(shelf, model)
        case "refresh":
            news = read_any_articles(arguments.news, table_format(arguments))
            changes.refresh(shelf, news, model)
        case "withdraw":
            changes.withdraw(shelf, arguments.ids, model, arguments.force)
        case "restore":
            changes.restore(shelf, arguments.ids, model)
        case "rollback":
            changes.rollback(shelf, model)


def show_status(shelf: "Shelf", model: str | None) -> None:
    from components.release.changes import opened, some
    from components.release.shelf import DEMO_WEIGHTS, fits

    with opened(shelf, model) as catalog:
        articles = catalog.served
        lines = [f"Catalog: {len(articles):,} articles, {articles['current'].sum():,} current"]
        if catalog.withdrawn:
            lines.append(f"  withdrawn    {some(catalog.withdrawn)}")
        for name, (number, folder, release) in shelf.served().items():
            if model not in (None, name):
                continue
            data = "demo data" if release.weights.demo else "your data"
            earlier = f"weights of {_when(release.earlier[0].since)}" if release.earlier else "none"
            lines += [
                f"{name}: version {number}, in {folder}",
                f"  published    {_when(release.published)}, by a {release.reason}",
                f"  weights of   {_when(release.weights.since)}, trained on {data}",
                f"  rollback to  {earlier}",
            ]
            if release.catalog != catalog.digest:
                why = LEFT_OUT if name in catalog.left_out else CUT_SHORT
                why = why if fits(release, catalog) else DEMO_WEIGHTS
                lines.append(f"  behind       the catalog: {why}")
            for stray in shelf.versions(name).strays():
                lines.append(f"  in the way   {stray}: {STRAY}")
            if note := shelf.held_back(name):
                lines.append(f"  held back    a newer model, {_when(note['when'])}: {note['why']}")
    console.print(printable("\n".join(lines)))


def _when(moment: float) -> str:
    minutes = (time.time() - moment) / 60
    units = (("days", 1440), ("hours", 60), ("minutes", 1))
    unit, length = next((pair for pair in units if minutes >= 2 * pair[1]), units[-1])
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M} ({minutes / length:.0f} {unit} ago)"


if __name__ == "__main__":
    run_command(main)
