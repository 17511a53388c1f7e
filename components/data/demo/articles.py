"""The demo's articles and entity vectors."""

import json
import random
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from components.data.demo.phrases import CLOSERS, OPENERS, REMARKS, TOPICS, invented_name
from components.data.mind.source import ENTITIES, NEWS
from components.data.settings import DemoSettings
from models.settings import ENTITY_SIZE


@dataclass(frozen=True)
class DemoArticle:
    line: str
    logit: float  # what its headline adds to the logit of any reader's click
    entities: list[int]


class ArticleWriter:
    """Writes articles. An interest is what readers follow: a topic, or a story within a topic."""

    def __init__(self, settings: DemoSettings) -> None:
        self.settings = settings
        self.random = random.Random(settings.seed)
        self.zipf = list(accumulate(1 / rank for rank in range(1, settings.vocabulary + 1)))

    def write(self, id_: str, interest: int) -> DemoArticle:
        """Invent an article about the topic or story numbered `interest`."""
        pick, chance = self.random.choice, self.random.random
        topic = TOPICS[interest % len(TOPICS)]
        numbers = self.random.choices(range(len(self.zipf)), cum_weights=self.zipf, k=6)
        if self.settings.stories:
            # A story is told apart only by its three names, which no other story uses.
            numbers[:3] = (len(self.zipf) + 3 * interest + part for part in range(3))
        first, last, place, *others = map(invented_name, numbers)
        is_person = self.settings.stories or chance() < 0.3
        name = f"{first} {last}" if is_person else pick(topic.subjects)
        subject = f"{topic.role} {name}" if is_person else name
        opener = pick(list(OPENERS)) if chance() < 0.5 else ""
        action = pick(topic.actions)
        where = f" in {place}" if chance() < 0.4 else ""
        why = f" {pick(topic.circumstances)}" if chance() < 0.85 else ""
        title = f"{opener}{subject} {action}{where}{why}{pick(CLOSERS)}"
        lead = f"{subject} {action} {pick(topic.circumstances)}."
        abstract = f"{lead} {pick(REMARKS).format(*others)}" if chance() < 0.95 else ""
        mentions = [[name] if chance() < 0.8 else [], [name, others[2]] if abstract else []]
        cells = [id_, topic.category, topic.subcategory, title, abstract]
        cells += [f"https://example.com/{id_}", *map(_entity_list, mentions)]
        entities = [_entity(label) for labels in mentions for label in labels]
        return DemoArticle("\t".join(cells) + "\n", OPENERS[opener], entities)


def write_articles(folder: Path, articles: Iterable[DemoArticle]) -> None:
    """Write a split's `news.tsv` and `entity_embedding.vec`."""
    entities: set[int] = set()
    with (folder / NEWS).open("w", encoding="utf-8", newline="") as file:
        for article in articles:
            file.write(article.line)
            entities.update(article.entities)
    with (folder / ENTITIES).open("w", encoding="utf-8", newline="") as file:
        # As in MIND, some entities have no vector.
        for entity in sorted(entity for entity in entities if entity % 8):
            vector = np.random.default_rng(entity).normal(0, 0.05, ENTITY_SIZE)
            file.write(f"Q{entity}\t" + ("%.6f\t" * ENTITY_SIZE) % tuple(vector) + "\n")


def _entity(label: str) -> int:
    """An entity's numeric id, from a hash of its label."""
    return zlib.crc32(label.encode())


def _entity_list(labels: list[str]) -> str:
    """The JSON for one entity column of `news.tsv`."""
    return json.dumps([{"Label": label, "WikidataId": f"Q{_entity(label)}"} for label in labels])
