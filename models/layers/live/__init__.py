"""The layers of `live`."""
