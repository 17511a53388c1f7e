"""Progress bars and status lines."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from rich.progress import track as rich_track

from serving.terminal import console

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str) -> Iterable[Item]:
    """Yield `items` under a progress bar that disappears when they end."""
    return rich_track(
        items, description, console=console, transient=True, disable=not console.is_terminal
    )


def report(outcome: str, text: str) -> None:
    """Print one line on a step, such as `done  Transform`."""
    style = {"reused": "dim", "failed": "red"}.get(outcome)
    console.print(f"{outcome:>8}  {text}", style=style)


@contextmanager
def running(label: str) -> Iterator[None]:
    """On a terminal, show `label` with a spinner until the block ends."""
    with console.status(label) if console.is_terminal else nullcontext():
        yield
