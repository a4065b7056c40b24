"""Withheld names: draws, the witness and scores."""
