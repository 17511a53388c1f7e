"""How every command ends: exit code 0 when done, 2 for bad input, 1 for anything else."""

import errno
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from models.errors import InputError
from serving.terminal import printable

RESUME_HINT = "What was finished is kept: the same command carries on from there."


def run_command(main: Callable[[], int | None]) -> NoReturn:
    """Run `main` and exit, with its exit code if it returns one."""
    try:
        sys.exit(main())
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(f"\nInterrupted. {RESUME_HINT}")
    except Exception as error:
        if not is_full_disk(error):
            raise
        sys.exit(
            "Error: the disk is full. Free some space, for instance with "
            f"`python -m pipeline.artifacts list` and `prune`. {RESUME_HINT}"
        )


def is_full_disk(error: BaseException) -> bool:
    """Whether `error`, or one that caused it, says that the disk is full."""
    # TensorFlow, Beam and Arrow each wrap the system's error in their own, but keep its words.
    if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
        return True
    cause = error.__cause__ or error.__context__
    return cause is not None and is_full_disk(cause)
