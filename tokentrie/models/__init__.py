"""Finding, converting and storing model files."""
