"""MIND's file formats."""

from components.data.mind.behaviors import read_behaviors
from components.data.mind.entities import read_entities
from components.data.mind.news import read_news
from components.data.mind.source import source_files

__all__ = ["read_behaviors", "read_entities", "read_news", "source_files"]
