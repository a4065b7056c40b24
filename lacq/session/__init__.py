"""The question loop, its budgets, and the oracles that answer it."""
