"""The logs as timed events, for replaying each request with only what had happened before it."""
