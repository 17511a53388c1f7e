"""What is served: each model's versions, and the one catalog that they share."""
