"""What the client takes, returns and raises."""

from dataclasses import dataclass

from models.errors import InputError


class ServingError(Exception):
    """The call failed. Unless it is a `RequestError`, trying again later may work."""


class RequestError(ServingError, InputError):
    """The request is at fault: an unknown model, say, or a limit that was broken."""


@dataclass(frozen=True)
class Article:
    """An article to send with a request. The fields are columns of `news.tsv`."""

    id: str
    title: str
    category: str = ""
    subcategory: str = ""
    abstract: str = ""
    title_entities: str = ""
    abstract_entities: str = ""


@dataclass(frozen=True)
class Ranked:
    """A candidate and its score."""

    id: str
    score: float | None  # None for an unknown or withdrawn article

    @property
    def known(self) -> bool:
        """Whether the server scored the article: false if it is unknown or withdrawn."""
        return self.score is not None


@dataclass(frozen=True)
class Click:
    """A past click, and its weight in one candidate's score."""

    id: str
    title: str
    weight: float


@dataclass(frozen=True)
class Explanation(Ranked):
    """A scored candidate, with the past clicks behind its score."""

    title: str
    because: tuple[Click, ...]  # heaviest first; empty if no past click stands out


@dataclass(frozen=True)
class Recommendation:
    """A recommended article."""

    id: str
    title: str
    score: float
