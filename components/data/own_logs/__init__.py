"""From a publisher's own tables of events and articles to MIND's format."""
