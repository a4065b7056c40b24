"""Sparse matrices in, ranked rules out."""
