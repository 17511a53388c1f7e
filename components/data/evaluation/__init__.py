"""Scores and figures, as the evaluating steps write and read them."""
