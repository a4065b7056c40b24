"""Datasets into a workspace."""
