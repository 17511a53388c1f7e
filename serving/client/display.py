"""Results as lines for a terminal."""

from collections.abc import Iterator, Sequence

from serving.client.results import Explanation, Ranked, Recommendation
from serving.terminal import printable

REASONS_SHOWN = 3


def table(results: Sequence[Ranked | Recommendation]) -> str:
    """Format results as lines of text, with control characters escaped."""
    # A title with a line break in it must not pass for another result.
    return "\n".join(printable(line).replace("\n", r"\n") for line in _lines(results))


def _lines(results: Sequence[Ranked | Recommendation]) -> Iterator[str]:
    """Yield a line for each result, and lines for the reasons of an explanation."""
    width = max((len(result.id) for result in results), default=0)
    for place, result in enumerate(results, 1):
        if result.score is None:
            yield f"  -  {result.id:<{width}}  unknown: not in the catalog, or withdrawn"
            continue
        title = result.title if isinstance(result, Explanation | Recommendation) else ""
        yield f"{place:>3}  {result.id:<{width}}  {result.score:8.4f}  {title}".rstrip()
        if isinstance(result, Explanation):
            for click in result.because[:REASONS_SHOWN]:
                yield f'       because you read "{click.title}" ({click.id}, {click.weight:.2f})'
            if not result.because:
                yield "       no personal reason: no single past click stands out"
