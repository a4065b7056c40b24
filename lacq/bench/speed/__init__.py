"""Timing each stage, beside its baseline, at two sizes."""
