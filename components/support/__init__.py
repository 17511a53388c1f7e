"""Running on Beam, and showing progress."""
