"""JSON Schema, read into shapes and lowered to our automaton."""
