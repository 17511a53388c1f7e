"""Invented logs in MIND's format."""

from components.demo.logs import generate

__all__ = ["generate"]
