"""Turns a publisher's tables of events and articles, or EB-NeRD, into MIND's format."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from components.data.own_logs.settings import ImportSettings
from models.errors import InputError
from pipeline.cli.command import run_command
from pipeline.cli.flags import add_setting_flags, settings_from
from pipeline.cli.table_flags import add_article_flags, add_event_flags, table_format
from serving.terminal import console


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m pipeline.import_logs",
        description=__doc__,
        epilog="A table is one or more CSV, JSON Lines or Parquet files, globs or folders.",
    )
    for flag, metavar, text in (
        ("--events", "FILE", "a row for each click, each article that was shown, or each list"),
        ("--articles", "FILE", "a row for each article, or for each version of one"),
        ("--ebnerd", "DIR", "instead of those two: EB-NeRD, unzipped"),
    ):
        parser.add_argument(flag, type=Path, nargs="+", action="extend", metavar=metavar, help=text)
    parser.add_argument(
        "--from-root",
        type=Path,
        metavar="DIR",
        help="or: the events that this root's API has stored",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="where to write the splits; an earlier import there is replaced",
    )
    add_event_flags(parser)
    add_article_flags(parser)
    add_setting_flags(parser, "impressions and splits", ImportSettings)
    return parser


def run_import(arguments: argparse.Namespace) -> list[str]:
    """Run the import that the flags ask for, and return the names of the splits written."""
    # Too slow to import for `--help`.
    from components.data.own_logs.ebnerd import import_ebnerd
    from components.data.own_logs.from_root import import_root
    from components.data.own_logs.importer import Source, import_logs
    from pipeline.config.file import check_local

    for name in ("events", "articles", "ebnerd"):
        for path in getattr(arguments, name) or ():
            check_local(f"--{name}", str(path))
    check_local("--out", str(arguments.out))
    settings = settings_from(ImportSettings, arguments)
    events = Source(arguments.events, table_format(arguments, "events"))
    articles = Source(arguments.articles, table_format(arguments))
    if arguments.from_root:
        if events.paths or articles.paths or arguments.ebnerd:
            raise InputError(
                "--from-root has its own tables. Remove --events, --articles and --ebnerd."
            )
        return import_root(arguments.from_root, arguments.out, settings)
    if arguments.ebnerd:
        if events.paths or articles.paths or settings != ImportSettings():
            raise InputError(
                "--ebnerd has its own tables and splits. Remove --events, --articles and the flags "
                "for impressions and splits."
            )
        return import_ebnerd(arguments.ebnerd, articles.form, arguments.out)
    if not (events.paths and articles.paths):
        raise InputError("Give both --events and --articles, or --ebnerd, or --from-root.")
    return import_logs(events, articles, arguments.out, settings)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    splits = run_import(arguments)
    flags = " ".join(
        f"--set {shlex.quote(f'data.{name}={arguments.out / name}')}" for name in splits
    )
    console.print(f"Train with: python -m pipeline.run --models live {flags}")


if __name__ == "__main__":
    run_command(main)
