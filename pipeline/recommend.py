"""Writes a list for every reader that the API knows, as JSON Lines: for a newsletter, say."""

import argparse
from pathlib import Path

from components.support.settings import BeamOptions
from models.errors import InputError
from pipeline.cli.command import run_command
from pipeline.config.file import check_local
from pipeline.config.settings import local_root
from pipeline.config.validation import validate
from serving.api.bodies import RecommendBody
from serving.api.settings import ServiceSettings
from serving.terminal import console

# Nobody is waiting for a page, so a slow model is better than the trending list.
TIMEOUT_SECONDS = 600


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m pipeline.recommend", description=__doc__, allow_abbrev=False
    )
    flag = parser.add_argument
    flag("--root", help="default: the configuration's root")
    flag("--out", type=Path, required=True, metavar="FILE", help="such as lists.jsonl")
    flag("--model", action="append", default=[], metavar="NAME[=SHARE]", help="default: live")
    flag("--count", type=int, default=10, help="articles in a list (default: %(default)s)")
    for name in ("categories", "tags", "without-tags"):
        flag(f"--{name}", nargs="+", default=[], metavar="NAME", help="as for /v1/recommend")
    flag("--runner", default="DirectRunner", help="Beam's runner; its own flags pass through")
    arguments, flags = parser.parse_known_args()
    root, out = local_root(arguments.root), arguments.out
    check_local("--out", str(out))
    if out.is_dir() or out.suffix.lower() in (".csv", ".parquet"):
        raise InputError(f"--out {out}: the lists are one file of JSON Lines. Name it lists.jsonl.")
    options = ("count", "categories", "tags", "without_tags")
    request = validate(RecommendBody, {name: getattr(arguments, name) for name in options})
    # Too slow to import for `--help`.
    from components.newsletter import newsletter
    from components.support.beam import check_flags
    from serving.api.model_choice import choose_shares

    check_flags(beam := BeamOptions(runner=arguments.runner, flags=tuple(flags)))
    shares = choose_shares(root, arguments.model)
    settings = ServiceSettings(root.absolute(), shares, timeout=TIMEOUT_SECONDS)
    count = newsletter(settings=settings, request=request, beam=beam, out=out)
    console.print(f"Wrote lists for {count:,} readers to {out}.")


if __name__ == "__main__":
    run_command(main)
