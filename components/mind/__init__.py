"""MIND's file formats."""

from components.mind.behaviors import read_behaviors
from components.mind.entities import read_entities
from components.mind.news import read_news
from components.mind.source import source_files

__all__ = ["read_behaviors", "read_entities", "read_news", "source_files"]
