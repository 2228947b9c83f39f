"""How good answers are: the figures, and their table and page."""
