"""Learning a class from a few examples and "is it more like this or that?"; docs/similarity.md explains it."""
