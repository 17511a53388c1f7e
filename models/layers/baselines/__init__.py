"""Layers that only baselines use."""
