"""Python types, as a schema and a way to load an answer."""
