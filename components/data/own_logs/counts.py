"""What an import or a refresh left out or changed, for the user to check."""

from typing import SupportsInt

from serving.terminal import console, printable


class Counts(dict[str, int]):
    """Numbers by description, some with examples."""

    def __init__(self) -> None:
        self.examples: dict[str, str] = {}

    def add(self, what: str, number: SupportsInt, examples: str = "") -> None:
        """Add `number` to the count described as `what`, and keep any `examples` of it."""
        self[what] = self.get(what, 0) + int(number)
        if examples:
            self.examples[what] = examples

    def describe(self, what: str) -> str:
        """The description `what`, followed by its examples if it has any."""
        return f"{what}, such as {self.examples[what]}" if what in self.examples else what

    def show(self) -> None:
        """Print each count that is not zero."""
        for what, number in self.items():
            if number:
                console.print(printable(f"{number:>12,} {self.describe(what)}"))
