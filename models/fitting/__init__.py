"""Losses, the optimizer and closed-form fits."""
