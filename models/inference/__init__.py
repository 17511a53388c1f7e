"""Scoring from articles that were encoded beforehand."""
