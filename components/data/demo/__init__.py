"""Invented logs in MIND's format."""

from components.data.demo.logs import generate

__all__ = ["generate"]
