"""The parts of `results/`."""
