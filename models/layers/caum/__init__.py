"""CAUM's candidate-aware layers."""
