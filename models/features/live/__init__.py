"""Signals of what is new and what people are reading. NumPy only: no TensorFlow."""
