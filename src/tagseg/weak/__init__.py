"""Weak supervision, as all three methods use it."""
