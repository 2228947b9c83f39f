"""Fast, valid, typed answers from local language models."""
