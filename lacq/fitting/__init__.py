"""Keeping labels in line with the examples and answers."""
