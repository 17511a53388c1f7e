"""Tells Beam's flags from mistakes, without the seconds that importing Beam takes."""

import re
from collections.abc import Collection

from models.errors import InputError
from pipeline.code import module_file
from pipeline.validation import nearest

_DEFINED_IN = ("apache_beam.options.pipeline_options", "apache_beam.runners.dask.dask_runner")


def check_flag_names(arguments: list[str], own_flags: Collection[str]) -> None:
    """`arguments` are what the command's own parser left over."""
    if not arguments:
        return
    files = filter(None, map(module_file, _DEFINED_IN))
    known = {
        flag for file in files for flag in re.findall(rb"""["'](--[\w-]+)["']""", file.read_bytes())
    }
    takes_value = False
    for argument in arguments:
        flag, equals, _ = argument.partition("=")
        if takes_value and not flag.startswith("--"):
            takes_value = False
        elif flag.encode() in known:
            takes_value = not equals
        elif flag.startswith("-"):
            advice = nearest(flag, [*own_flags, *sorted(name.decode() for name in known)])
            advice = advice if advice.endswith("?") else "See --help."
            raise InputError(f"{flag} is a flag of neither this command nor Beam. {advice}")
        else:
            raise InputError(
                f"Unexpected argument {argument!r}. Each setting needs its own --set, "
                "and models are separated by commas alone: --models sfi,caum."
            )
