"""The layers of `fusion` and `similarity`."""
