"""Keras layers and rankers, and the featuriser that feeds them."""
