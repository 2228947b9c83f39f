"""Keeps keys and unique items from being written twice."""
