"""Labelled examples from files, for `learn` and `eval`."""
