"""Turns a publisher's own tables of events and articles, CSV or Parquet, into MIND's format."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from components.data.own_logs.settings import EVENT_TABLE, ImportSettings
from pipeline.cli.command import run_command
from pipeline.cli.flags import add_setting_flags, settings_from
from pipeline.cli.table_flags import add_article_flags, add_column_flags, table_format
from serving.terminal import console


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m pipeline.import_logs", description=__doc__)
    for flag, metavar, text in (
        ("--events", "FILE", "a row for each click, or for each article that was shown"),
        ("--articles", "FILE", "a row for each article, or for each version of one"),
        ("--out", "DIR", "where to write train and dev; an earlier import there is replaced"),
    ):
        parser.add_argument(flag, type=Path, required=True, metavar=metavar, help=text)
    add_column_flags(parser, "columns of the events table", EVENT_TABLE)
    add_article_flags(parser)
    add_setting_flags(parser, "impressions and splits", ImportSettings)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    arguments = build_parser().parse_args(argv)
    form, settings = table_format(arguments), settings_from(ImportSettings, arguments)

    from components.data.own_logs.importer import import_logs  # Too slow to import for `--help`.

    splits = import_logs(arguments.events, arguments.articles, arguments.out, form, settings)
    flags = " ".join(
        f"--set {shlex.quote(f'data.{name}={arguments.out / name}')}" for name in splits
    )
    console.print(f"Train with: python -m pipeline.run --models fusion {flags}")


if __name__ == "__main__":
    run_command(main)
