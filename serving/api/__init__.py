"""The HTTP API: it remembers articles, events and readers, and asks the models for lists."""
