"""Train, evaluate and publish news recommenders. With no data given, it generates demo logs."""

import argparse
import sys
from pathlib import Path

from components.support.settings import BeamOptions
from models.architectures import ARCHITECTURES
from pipeline.cli.command import run_command
from pipeline.config.settings import Config, load_config


def parse_arguments() -> tuple[Config, BeamOptions]:
    parser = argparse.ArgumentParser(
        prog="python -m pipeline.run",
        description=__doc__,
        epilog="Beam's own flags pass through. docs/configuration.md lists every setting.",
        allow_abbrev=False,
    )
    options = [
        parser.add_argument(
            "--config",
            type=Path,
            metavar="FILE",
            help="default: pipeline_config.yaml in the current folder, else the built-in defaults",
        ),
        parser.add_argument(
            "--models",
            metavar="A,B",
            help=f"entries of the configuration, or any of {', '.join(ARCHITECTURES)}",
        ),
        parser.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="override a dotted key, such as data.train=DIR or train.epochs=3; repeatable",
        ),
        parser.add_argument(
            "--runner", default="DirectRunner", help="Beam's runner (default: %(default)s)"
        ),
    ]
    arguments, flags = parser.parse_known_args()
    models = None if arguments.models is None else arguments.models.replace(",", " ").split()
    config = load_config(arguments.config, arguments.set, models)
    beam = BeamOptions(runner=arguments.runner, flags=tuple(flags))
    if beam != BeamOptions():
        from components.support.beam import check_flags  # Beam takes seconds to import.

        check_flags(beam, [option.option_strings[0] for option in options])
    return config, beam


def main() -> int:
    config, beam = parse_arguments()
    # Everything below is imported late, so that help and mistakes are answered at once.
    from pipeline.cli.summary import show_summary
    from pipeline.graph.job import run_job
    from pipeline.graph.worker import is_worker, run_worker

    if is_worker():
        failures = run_worker(config, beam)
    else:
        failures = run_job(config, beam)
        show_summary(config)
    for label, message in failures.messages.items():
        print(f"\nError: {label} failed: {message}", file=sys.stderr)
    return failures.exit_code


if __name__ == "__main__":
    run_command(main)
