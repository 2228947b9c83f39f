"""Tasks: constraints whose answers are learned from examples, and read from one short pass."""
