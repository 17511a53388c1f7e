"""From all articles to a reader's list: the shortlist and the default rules. No TensorFlow."""
