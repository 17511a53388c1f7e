"""The Trainer step."""
