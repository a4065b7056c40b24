"""The loop, and those who answer it."""
