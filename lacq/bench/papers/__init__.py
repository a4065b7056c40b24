"""The two papers' own methods and baselines, as they describe them."""
