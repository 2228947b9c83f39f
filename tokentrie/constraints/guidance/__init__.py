"""What our automaton leaves to llguidance: bounds, lengths and patterns."""
