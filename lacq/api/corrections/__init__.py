"""Corrections from outside the loop: lists of ids, and exports that were edited."""
