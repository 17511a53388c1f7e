"""The Evaluator step."""
