"""Keras layers that rankers are composed from."""
