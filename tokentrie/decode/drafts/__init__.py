"""Guesses at later decisions, which the same pass verifies."""
