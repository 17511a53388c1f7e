"""Train, evaluate and publish news recommenders. With no data given, it generates demo logs."""

import argparse
import sys
from pathlib import Path

from components.data_settings import BeamOptions
from models.architectures import BUILT_IN
from pipeline.beam_flags import check_flag_names
from pipeline.command import run_command
from pipeline.config import Config, load_config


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
            help=f"entries of the configuration, or any of {', '.join(BUILT_IN)}",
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
    check_flag_names(flags, [option.option_strings[0] for option in options])
    models = None if arguments.models is None else arguments.models.replace(",", " ").split()
    config = load_config(arguments.config, arguments.set, models)
    return config, BeamOptions(runner=arguments.runner, flags=tuple(flags))


def main() -> int:
    config, beam = parse_arguments()
    # Everything below is imported late, so that help and mistakes are answered at once.
    if beam != BeamOptions():
        from components.beam import check_flags

        check_flags(beam)
    from pipeline.job import run_job
    from pipeline.summary import show_summary
    from pipeline.worker import help_to_train, is_worker

    if is_worker():
        failures = help_to_train(config, beam)
    else:
        failures = run_job(config, beam)
        show_summary(config)
    for label, message in failures.messages.items():
        print(f"\nError: {label} failed: {message}", file=sys.stderr)
    return failures.exit_code


if __name__ == "__main__":
    run_command(main)
