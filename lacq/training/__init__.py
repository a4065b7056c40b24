"""Which fits are due, running them, and their files."""
