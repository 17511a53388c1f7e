"""The StatisticsGen step."""
