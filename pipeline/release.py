"""Look after served models between trainings. Needs neither the logs nor the models' code."""

import argparse
from pathlib import Path

from pipeline.cli.command import run_command
from pipeline.cli.table_flags import add_article_flags, table_format
from pipeline.config.settings import load_settings
from serving.ids import pack_id

ACTIONS = {
    "status": "show what is served, its age, and why a newer model was held back",
    "refresh": "add or update articles",
    "withdraw": "retract articles from every served model",
    "restore": "undo a withdrawal",
    "rollback": "return to the previous weights, with today's catalog",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m pipeline.release", description=__doc__)
    choices = parser.add_subparsers(dest="action", required=True)
    actions = {name: choices.add_parser(name, help=text) for name, text in ACTIONS.items()}
    for name, action in actions.items():
        action.add_argument("--root", type=Path, help="default: the configuration's root")
        everywhere = name in ("withdraw", "restore")
        text = "only checked: every model changes" if everywhere else "default: every served model"
        action.add_argument("--model", metavar="NAME", help=text)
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
    from components.data.own_logs.fresh_articles import read_any_articles
    from components.pusher.release import changes
    from components.pusher.release.shelf import Shelf
    from components.pusher.release.status import show_status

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


if __name__ == "__main__":
    run_command(main)
