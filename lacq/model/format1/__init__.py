"""Scoring for the classifiers that lacq 0.1 saved. Nothing here is trained, and `tests/stored` pins its results."""
