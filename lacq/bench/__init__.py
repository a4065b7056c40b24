"""Benchmarks. Each runs the product's own loop, never a copy of it."""
