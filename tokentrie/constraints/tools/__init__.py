"""Tools, and the language of their calls."""
