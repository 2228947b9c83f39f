"""What an answer may be. Constraints know bytes and token ids, never llama.cpp."""
