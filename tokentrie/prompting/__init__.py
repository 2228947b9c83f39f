"""What the model is told, and in which tokens."""
